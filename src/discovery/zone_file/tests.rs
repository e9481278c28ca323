//! Zone files as people write them, and the message for each mistake.

use crate::testing::Fixture;

#[test]
fn reads_a_zone_as_people_write_it() {
    let zone = r#"
$origin Corp.Test
$TTL 1h ; one hour
@	IN	SOA	ns first\.last (
            2026010101 ; serial
            2H 30m 1w2d 60 )
	ns	ns
www	60 in a	10.0.0.1
	IN 30 A 10.0.0.2
WWW.corp.test.	A 10.0.0.1
key TXT ( "v=1; a\"b"
          "\065 (c)" plain "" )
caa CAA 0 issue "ca.test"
svc HTTPS 1 www alpn=h2
odd TYPE999 \# 3 01 02FF
$ORIGIN sub
x SRV 1 2 3 @
corp.test. SOA ns.corp.test. first\.last.corp.test. 2026010101 2h 30m 1w2d 60
"#;
    let mut fixture = Fixture::new(&[]);
    assert_eq!(fixture.load("a.zone", zone), Ok(vec![]));
    fixture.check(
        r#"? corp.test. SOA
           NOERROR aa
           corp.test. 3600 SOA ns.corp.test. first\.last.corp.test. 2026010101 7200 1800 777600 60
           ? www.corp.test. A
           NOERROR aa
           www.corp.test. 30 A 10.0.0.1
           www.corp.test. 30 A 10.0.0.2"#,
    );
    for (question, want) in [
        ("key.corp.test. TXT", "v=1; a\"bA (c)plain"),
        ("caa.corp.test. CAA", "0 issue \"ca.test\""),
        ("svc.corp.test. HTTPS", "1 www.corp.test. alpn=h2,"),
        ("odd.corp.test. TYPE999", "AQL/"),
        ("x.sub.corp.test. SRV", "1 2 3 sub.corp.test."),
    ] {
        assert_eq!(fixture.short(question), want, "{question}");
    }
}

#[test]
fn a_long_text_is_split_into_strings() {
    let mut fixture = Fixture::new(&[]);
    let text = "k".repeat(600);
    fixture
        .load("a.zone", format!("key.test. TXT \"{text}\""))
        .unwrap();
    assert_eq!(fixture.short("key.test. TXT"), text);
}

#[test]
fn a_fault_names_its_line_and_keeps_the_last_good_data() {
    let head = "$ORIGIN corp.test.\n@ SOA ns admin 1 1 1 1 1\nwww A 10.0.0.1\n";
    let mut fixture = Fixture::new(&[]);
    fixture.load("a.zone", head).unwrap();
    for (line, want) in [
        (
            "x A 10.0.0.256",
            "\"10.0.0.256\" is not valid here; write `A IPV4-ADDRESS`",
        ),
        (
            "x MX mail",
            "expected 2 values, found 1; write `MX PREFERENCE NAME`",
        ),
        ("x AA 1", "\"AA\" is not a record type"),
        ("x 60 IN", "the record has no type"),
        ("x TXT", "the TXT record has no data"),
        ("x TXT \"open", "a quote is never closed"),
        ("x TXT ( a\nb", "`(` is never closed"),
        ("x TXT a )", "`)` closes nothing"),
        ("x CAA 0", "not a valid CAA record"),
        ("x TYPE999 \\# 2 00", "as many bytes as LENGTH says"),
        (
            "x TYPE36 \\# 3 0001c0",
            "these bytes are not a TYPE36 record",
        ),
        ("x DNAME y", "DNAME records cannot be served"),
        ("x CH TXT y", "class CH is not served"),
        (
            "www CNAME y",
            "a CNAME must be the only record of its name; remove this or line 3",
        ),
        (
            "x. A 10.0.0.1",
            "x. is outside the zone corp.test.; check its final dot",
        ),
        ("x SOA ns admin 1 1 1 1 1", "a file holds one zone"),
        ("# note", "use `;`"),
        ("$INCLUDE other", "give that file as another --zone-file"),
        ("$TTL soon", "write a time"),
    ] {
        let changed_head = head.replace("10.0.0.1", "10.0.0.2");
        let error = fixture.load("a.zone", changed_head + line).unwrap_err();
        assert!(
            error.starts_with("a.zone:4: ") && error.contains(want),
            "{line}: {error}"
        );
        assert_eq!(fixture.short("www.corp.test. A"), "10.0.0.1");
    }
    let error = fixture.load("a.zone", "www A 10.0.0.1").unwrap_err();
    assert!(
        error.contains("add a line such as `$ORIGIN example.com.`"),
        "{error}"
    );
}
