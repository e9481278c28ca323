//! Follows a name through its CNAMEs, inside the zones and upstream, and writes the records
//! on the way (RFC 1034, section 4.3.2). Each name of the chain gets its own route and that
//! route's blocks and stages. `rewrite` and `rewrite-suffix` are only for the first name.

use super::additional::{add_addresses_of_targets, add_glue};
use super::dname::{Redirection, WrittenDnames};
use super::edited::{Edit, EditedSink};
use super::found::Found;
use super::locate::{Locator, NameLocation};
use super::outside::{Outside, Relay, Unavailable};
use super::relayed::Relayed;
use super::sink::Sink;
use super::step::{Maker, Observer, Step};
use super::verdict::{BLOCKED, STALE, STALE_NXDOMAIN, Stop, Verdict};
use super::write::Writer;
use crate::policy::{GivenBy, Route, UpstreamsId};
use crate::record::Records;
use crate::snapshot::{MAX_ALIASES, Zone};
use crate::wire::{Full, NameBuf, NameRef, Owner, Rcode, Reason, Section, Transport, Type};

/// The resolution of one question.
pub(super) struct Chain<'c, 'o, S, O> {
    pub locator: Locator<'c>,
    pub qtype: Type,
    pub transport: Transport,
    wants_recursion: bool,
    /// Absent if no route forwards for this client.
    outside: Option<&'c mut (dyn Outside + 'o)>,
    pub writer: Writer<'c, S>,
    pub observer: &'c mut O,
    pub progress: Progress<'c>,
}

/// A question, with the parts of its query that bear on the answer.
#[derive(Clone, Copy)]
pub struct Request<'q> {
    /// Lowercase.
    pub name: NameRef<'q>,
    pub qtype: Type,
    pub transport: Transport,
    pub wants_recursion: bool,
    /// A random number. It picks the address that comes first.
    pub rotation: u32,
}

/// What the names so far leave behind for the rest of the chain.
#[derive(Clone, Default)]
pub(super) struct Progress<'c> {
    /// A record did not fit. The chain is still followed, to find the right code.
    is_full: bool,
    has_answers: bool,
    /// The route of the next name, if that is not to be chosen by its suffix.
    kept_route: Option<&'c Route>,
    /// What `alias_count` is at the target of an upstream's latest CNAME. No policy need list that name.
    upstreams_alias: Option<u8>,
    pub reason: Option<Reason>,
    alias_count: u8,
    /// How many of the routes' rules have matched.
    pub rule_count: u8,
    dnames: WrittenDnames<'c>,
}

/// One name of the chain.
#[derive(Clone, Copy)]
pub(super) struct Link<'n, 'c> {
    /// The name that is looked up.
    pub name: NameRef<'n>,
    /// The name that its records are written under. A rewrite makes the two differ.
    pub owner: Owner<'n>,
    pub route: &'c Route,
    pub is_first: bool,
    pub is_rewritten: bool,
    /// A table has rewritten the question, and this name stays in that table whatever its
    /// suffix. The table's upstreams may know names that no suffix would lead to.
    pub stays_in_route: bool,
}

impl<'n, 'c> Link<'n, 'c> {
    /// The target of a CNAME, in the route that it takes.
    pub fn of_target(name: NameRef<'n>, route: &'c Route) -> Self {
        Self {
            name,
            owner: Owner::Name(name),
            route,
            is_first: false,
            is_rewritten: false,
            stays_in_route: false,
        }
    }
}

impl<'c, 'o, S: Sink, O: Observer> Chain<'c, 'o, S, O> {
    #[inline]
    pub fn new(
        locator: Locator<'c>,
        request: Request<'_>,
        outside: Option<&'c mut (dyn Outside + 'o)>,
        sink: &'c mut S,
        observer: &'c mut O,
    ) -> Self {
        Self {
            locator,
            qtype: request.qtype,
            transport: request.transport,
            wants_recursion: request.wants_recursion,
            outside,
            writer: Writer {
                sink,
                snapshot: locator.snapshot,
                viewer: locator.viewer,
                rotation: request.rotation,
            },
            observer,
            progress: Progress::default(),
        }
    }

    /// Writes the records of the lowercase `name` as those of the question.
    #[inline]
    pub fn follow_question(&mut self, name: NameRef<'_>) -> Result<Verdict, Stop> {
        self.follow(name, Owner::Question)
    }

    /// Writes a CNAME from the question to `target`, and then the records of `target`.
    pub fn follow_as_alias(&mut self, target: NameRef<'_>) -> Result<Verdict, Stop> {
        // With a TTL of 0, no cache gives this client's answer to another.
        self.write(|writer| {
            let sink = &mut writer.sink;
            sink.push(
                Section::Answer,
                Owner::Question,
                Type::CNAME,
                0,
                target.bytes(),
            )
        });
        self.follow(target, Owner::Name(target))
    }

    /// Whether a CNAME, or anything from an upstream, went into the answer section.
    pub fn has_answers(&self) -> bool {
        self.progress.has_answers
    }

    /// Throws away all that was written.
    pub fn start_over(&mut self) {
        self.writer.sink.clear();
        self.progress = Progress::default();
    }

    /// The way to the upstreams, if this client may forward.
    pub fn outside(&self) -> Option<&(dyn Outside + 'o)> {
        self.outside.as_deref()
    }

    #[inline]
    fn follow(&mut self, name: NameRef<'_>, owner: Owner<'_>) -> Result<Verdict, Stop> {
        let mut next = None;
        let rcode = self.resolve_first(name, owner, &mut next)?;
        let rcode = self.follow_aliases(rcode, &mut next)?;

        if self.progress.is_full {
            self.writer.sink.set_truncated();
        }
        Ok(Verdict {
            rcode,
            reason: self.progress.reason,
        })
    }

    /// Resolves `next` and the names that it leads to. Returns the code of the last name,
    /// which is `rcode` if there is no next.
    #[inline]
    pub fn follow_aliases(
        &mut self,
        mut rcode: Rcode,
        next: &mut Option<NameBuf>,
    ) -> Result<Rcode, Stop> {
        // Taking copies the whole buffer even if there is no name, as there is none for most queries.
        while next.is_some()
            && let Some(target) = next.take()
        {
            self.count_alias()?;
            rcode = self.resolve_target(target.as_ref(), next)?;
        }
        Ok(rcode)
    }

    /// Notes that one more CNAME is followed, and fails if that is one too many.
    pub fn count_alias(&mut self) -> Result<(), Stop> {
        if usize::from(self.progress.alias_count) == MAX_ALIASES {
            return Err(Stop::LongChain);
        }
        self.progress.alias_count += 1;
        Ok(())
    }

    /// Lets `resolve` go on with `link`, with `edit` applied to all that it writes. It must
    /// follow the chain to its end.
    #[inline]
    pub fn with_edit<'n, T>(
        &mut self,
        edit: Edit<'_>,
        link: Link<'n, 'c>,
        resolve: impl for<'i> FnOnce(&mut Chain<'i, 'o, EditedSink<'_>, O>, Link<'n, 'i>) -> T,
    ) -> T {
        let mut sink = EditedSink::new(self.writer.sink, edit);
        let mut inner = Chain {
            locator: self.locator,
            qtype: self.qtype,
            transport: self.transport,
            wants_recursion: self.wants_recursion,
            outside: self.outside.as_deref_mut(),
            writer: Writer {
                sink: &mut sink,
                snapshot: self.writer.snapshot,
                viewer: self.writer.viewer,
                rotation: self.writer.rotation,
            },
            observer: self.observer,
            progress: self.progress.clone(),
        };
        let outcome = resolve(&mut inner, link);

        let reached = inner.progress;
        self.progress.is_full = reached.is_full;
        self.progress.has_answers = reached.has_answers;
        self.progress.reason = reached.reason;
        self.progress.alias_count = reached.alias_count;
        self.progress.rule_count = reached.rule_count;
        outcome
    }

    /// Routes and rewrites the first name of the chain, and writes its records.
    #[inline]
    fn resolve_first(
        &mut self,
        name: NameRef<'_>,
        owner: Owner<'_>,
        next: &mut Option<NameBuf>,
    ) -> Result<Rcode, Stop> {
        let route = self.locator.route(name, self.qtype);
        self.observer.observe(Step::Routed { name, route });
        let mut link = Link {
            name,
            owner,
            route,
            is_first: true,
            is_rewritten: false,
            stays_in_route: false,
        };

        let rewritten = route.rules.rewrite(name);
        if let Some(rewritten) = &rewritten {
            let to = rewritten.as_ref();
            self.observer.observe(Step::Rewritten { from: name, to });
            link.name = to;
            link.is_rewritten = true;
            match route.given_by {
                GivenBy::Table => link.stays_in_route = true,
                // A flat rewrite comes before the choice of a stub domain.
                GivenBy::FlatSettings => link.route = self.locator.route(to, self.qtype),
            }
            self.observer.observe(Step::Routed {
                name: to,
                route: link.route,
            });
        }
        self.resolve_link(link, next)
    }

    /// Routes the target of a CNAME, and writes its records.
    fn resolve_target(
        &mut self,
        name: NameRef<'_>,
        next: &mut Option<NameBuf>,
    ) -> Result<Rcode, Stop> {
        let kept_route = self.progress.kept_route.take();
        let route = kept_route.unwrap_or_else(|| self.locator.route(name, self.qtype));
        self.observer.observe(Step::Routed { name, route });
        let link = Link {
            stays_in_route: kept_route.is_some(),
            ..Link::of_target(name, route)
        };
        self.resolve_link(link, next)
    }

    /// Writes the records of one name. Sets `next` to a CNAME's target if the chain goes on.
    #[inline]
    fn resolve_link(
        &mut self,
        link: Link<'_, 'c>,
        next: &mut Option<NameBuf>,
    ) -> Result<Rcode, Stop> {
        if let Some(stages) = &link.route.stages {
            return self.resolve_staged(link, stages);
        }
        let location = self.locate(link);
        self.resolve_located(link, location, next)
    }

    /// Looks for a name among the blocks and in the snapshot.
    #[inline]
    pub fn locate<'n>(&mut self, link: Link<'n, 'c>) -> NameLocation<'n>
    where
        'c: 'n,
    {
        let name = link.name;
        let location = self.locator.locate(link.route, name, self.qtype);
        self.observer.observe(Step::Located { name, location });
        location
    }

    /// Writes what `location` gives. Sets `next` to a CNAME's target if the chain goes on.
    #[inline]
    pub fn resolve_located(
        &mut self,
        link: Link<'_, 'c>,
        location: NameLocation<'_>,
        next: &mut Option<NameBuf>,
    ) -> Result<Rcode, Stop> {
        if matches!(
            location,
            NameLocation::Here { .. }
                | NameLocation::Missing(_)
                | NameLocation::UnknownAddress { .. }
                | NameLocation::Redirected(_)
        ) {
            self.claim_authority(link);
        }

        match location {
            NameLocation::Here { zone, found } => {
                self.write_found(link, zone, found, next);
                Ok(Rcode::NOERROR)
            }
            NameLocation::Missing(zone) => {
                self.write(|writer| writer.denial(zone));
                Ok(Rcode::NXDOMAIN)
            }
            NameLocation::UnknownAddress { apex, ttl } => Ok(self.deny_address(link, apex, ttl)),
            NameLocation::Blocked => {
                self.write_block(link);
                Ok(Rcode::NXDOMAIN)
            }
            NameLocation::Unknown => Err(Stop::NotReady),
            NameLocation::Delegated(cut) => self.resolve_delegated(link, cut, next),
            NameLocation::Redirected(above) => Ok(self.write_redirection(link, above, next)),
            NameLocation::Outside => self.resolve_outside(link, next),
        }
    }

    /// Writes the CNAME of a name that exists, or its records of the asked type, or NODATA.
    #[inline]
    fn write_found(
        &mut self,
        link: Link<'_, 'c>,
        zone: Option<&Zone>,
        found: Found<'_>,
        next: &mut Option<NameBuf>,
    ) {
        let name = link.name;
        if let Found::Stored(records) = found
            && self.follows_aliases()
            && let Some(alias) = records.get(Type::CNAME)
        {
            *next = alias.targets().next().map(NameBuf::lowercase);
            if let Some(target) = next.as_ref().map(NameBuf::as_ref) {
                self.observer.observe(Step::Aliased { name, target });
            }
            self.progress.has_answers = true;
            self.write(|writer| writer.set(Section::Answer, link.owner, alias));
            return;
        }

        let rtype = match self.qtype {
            Type::ANY => found.type_for_any(),
            other => other,
        };
        if let Some(zone) = zone
            && rtype == Type::SOA
            && zone.apex() == name
        {
            self.write(|writer| writer.soa(link.owner, zone));
            return;
        }

        let is_blocked = self.is_type_blocked(link, rtype);
        let locator = self.locator;
        self.write(|writer| {
            if !is_blocked && writer.answer(link.owner, found, rtype)? {
                if writer.sink.takes_additional() && !rtype.is_address() {
                    add_addresses_of_targets(writer, locator, name, found, rtype);
                }
                return Ok(());
            }
            match zone {
                Some(zone) => writer.denial(zone),
                None => writer.denial_without_zone(link.owner, found.least_ttl()),
            }
        });
    }

    /// Writes the DNAME of the name `above`, and the CNAME that follows from it (RFC 6672).
    #[inline(never)]
    fn write_redirection(
        &mut self,
        link: Link<'_, 'c>,
        above: &Records,
        next: &mut Option<NameBuf>,
    ) -> Rcode {
        let name = link.name;
        let Some(redirection) = Redirection::at(self.locator.snapshot, above.name()) else {
            return Rcode::SERVFAIL;
        };
        self.progress.has_answers = true;

        // After a rewrite, the DNAME is not above the name that the client sees.
        if !link.is_rewritten && self.progress.dnames.insert(redirection) {
            self.write(|writer| redirection.write_dname(writer));
        }
        let Some(moved) = redirection.apply(name) else {
            return Rcode::YXDOMAIN;
        };

        let target = moved.as_ref();
        self.write(|writer| redirection.write_cname(writer, link.owner, target));
        if self.follows_aliases() {
            self.observer.observe(Step::Aliased { name, target });
            *next = Some(moved);
        }
        Rcode::NOERROR
    }

    /// Answers in the reverse zone at `apex`, of which only the SOA exists for this name.
    fn deny_address(&mut self, link: Link<'_, 'c>, apex: NameRef<'_>, ttl: u32) -> Rcode {
        let is_apex = link.name == apex;
        let is_asked = is_apex && self.qtype == Type::SOA;
        let section = if is_asked {
            Section::Answer
        } else {
            Section::Authority
        };
        self.write(|writer| writer.reverse_soa(section, apex, ttl));
        if is_apex {
            Rcode::NOERROR
        } else {
            Rcode::NXDOMAIN
        }
    }

    /// Writes the SOA and the extended error of a name or a type that is blocked.
    pub fn write_block(&mut self, link: Link<'_, 'c>) {
        self.progress.reason = Some(BLOCKED);
        self.write(|writer| writer.denial_without_zone(link.owner, BLOCK_TTL));
    }

    /// Forwards a name below the delegation `cut`, or else refers the client to its servers.
    fn resolve_delegated(
        &mut self,
        link: Link<'_, 'c>,
        cut: &Records,
        next: &mut Option<NameBuf>,
    ) -> Result<Rcode, Stop> {
        // A resolver that iterates needs the referral, and may itself be the upstream.
        if let Some(upstreams) = link.route.upstreams_for(link.name)
            && self.wants_recursion
            && link.route.zone_choices().is_none()
            && self.may_forward(link.route)
        {
            return self.forward(link, upstreams, next);
        }

        if let Some(servers) = cut.get(Type::NS) {
            let locator = self.locator;
            self.write(|writer| {
                writer.set(Section::Authority, Owner::Name(cut.name()), servers)?;
                // A referral without all its glue is truncated (RFC 9471).
                add_glue(writer, locator, servers)
            });
        }
        Ok(Rcode::NOERROR)
    }

    fn resolve_outside(
        &mut self,
        link: Link<'_, 'c>,
        next: &mut Option<NameBuf>,
    ) -> Result<Rcode, Stop> {
        let may_forward = self.may_forward(link.route);
        match link.route.upstreams {
            Some(upstreams) if may_forward => self.forward(link, upstreams, next),
            // The client gets the CNAMEs so far, and may follow the last one elsewhere.
            _ if !link.is_first => Ok(Rcode::NOERROR),
            _ if !may_forward && self.locator.policy.forwards() => Err(Stop::Forbidden),
            _ => Err(Stop::OutsideZones),
        }
    }

    #[inline(never)]
    fn forward(
        &mut self,
        link: Link<'_, 'c>,
        upstreams: UpstreamsId,
        next: &mut Option<NameBuf>,
    ) -> Result<Rcode, Stop> {
        if let Some(rcode) = self.withhold_outside(link) {
            return Ok(rcode);
        }
        let relay = self.ask_upstreams(upstreams, link.name)?;
        self.write_relay(link, &relay, next)
    }

    /// Writes the denial of an outside name that a policy does not list, or whose type is blocked.
    ///
    /// The first gets NXDOMAIN and not REFUSED, at which a resolver would give up its search.
    pub fn withhold_outside(&mut self, link: Link<'_, 'c>) -> Option<Rcode> {
        let is_upstreams_alias = self.progress.upstreams_alias == Some(self.progress.alias_count);
        let viewer = self.locator.viewer;
        let is_unlisted = !is_upstreams_alias && viewer.withholds_outside(link.name);
        let rcode = if is_unlisted || viewer.hides_upstream(link.name) {
            Rcode::NXDOMAIN
        } else if self.is_type_blocked(link, self.qtype) {
            Rcode::NOERROR
        } else {
            return None;
        };
        self.write_block(link);
        Some(rcode)
    }

    /// Writes the upstreams' reply, up to a CNAME target that has to be resolved anew.
    pub fn write_relay(
        &mut self,
        link: Link<'_, 'c>,
        relay: &Relay,
        next: &mut Option<NameBuf>,
    ) -> Result<Rcode, Stop> {
        let name = link.name;
        let rcode = relay.message.rcode();
        if !relay.message.is_answer() {
            let extended_error = relay.message.extended_error;
            return Err(Stop::UpstreamError {
                rcode,
                extended_error,
            });
        }
        if relay.is_stale {
            let is_denial = rcode == Rcode::NXDOMAIN;
            self.progress.reason = Some(if is_denial { STALE_NXDOMAIN } else { STALE });
        }

        let relayed = Relayed {
            relay,
            name,
            owner: link.owner,
            qtype: self.qtype,
            route: link.route,
            keeps_names: link.stays_in_route,
            locator: self.locator,
        };
        self.progress.has_answers |= relayed.has_answers();

        if self.follows_aliases()
            && let Some(exit) = relayed.exit()
        {
            let target = exit.target.as_ref();
            self.observer.observe(Step::Aliased { name, target });
            self.write(|writer| relayed.write_aliases(writer, exit.aliases));
            if link.stays_in_route {
                self.progress.kept_route = Some(link.route);
            }
            self.progress.upstreams_alias = Some(self.progress.alias_count + 1);
            *next = Some(exit.target);
            return Ok(rcode);
        }

        // The AD bit vouches for the whole answer, so it passes only if nothing was changed.
        let is_as_asked = matches!(link.owner, Owner::Question) && !link.is_rewritten;
        if is_as_asked && relay.message.is_authentic() && !relay.is_stale {
            self.writer.sink.set_authentic();
        }
        self.write(|writer| relayed.write_whole(writer));
        Ok(rcode)
    }

    /// The upstreams' reply, which may be an error.
    pub fn ask_upstreams(
        &mut self,
        upstreams: UpstreamsId,
        name: NameRef<'_>,
    ) -> Result<Relay, Stop> {
        self.observer.observe(Step::Forwarded { name, upstreams });
        self.locator.viewer.note_forwarded();
        let outside = self.outside.as_mut().ok_or(Stop::Forbidden)?;
        let reply = outside.lookup(upstreams, name, self.qtype);
        reply.map_err(|unavailable| match unavailable {
            Unavailable::Pending => Stop::Pending,
            Unavailable::Busy => Stop::Busy,
            Unavailable::Unreachable => Stop::Unreachable,
        })
    }

    /// Sets AA, which speaks only of the first name.
    #[inline]
    pub fn claim_authority(&mut self, link: Link<'_, 'c>) {
        if link.is_first {
            self.writer.sink.set_authoritative();
        }
    }

    /// Reports that the route answers for this name itself.
    pub fn note_made(&mut self, link: Link<'_, 'c>, maker: Maker) {
        let name = link.name;
        self.observer.observe(Step::Made { name, maker });
    }

    /// Writes one record, unless an earlier one did not fit.
    pub fn push(&mut self, section: Section, owner: Owner<'_>, rtype: Type, ttl: u32, data: &[u8]) {
        self.progress.has_answers |= section == Section::Answer;
        self.write(|writer| writer.sink.push(section, owner, rtype, ttl, data));
    }

    /// Whether a rule withholds the records of `rtype` at this name.
    #[inline]
    pub fn is_type_blocked(&mut self, link: Link<'_, 'c>, rtype: Type) -> bool {
        let name = link.name;
        let is_blocked = link.route.rules.blocks_type(name, rtype);
        if is_blocked {
            self.observer.observe(Step::TypeBlocked { name, rtype });
        }
        is_blocked
    }

    /// Whether `route` may ask its upstreams for this client.
    pub fn may_forward(&self, route: &Route) -> bool {
        let client = self.locator.viewer.requester.address;
        let is_allowed = self.outside.is_some() && route.allows(client, self.locator.snapshot);
        if !is_allowed && self.locator.policy.forwards() {
            self.locator.viewer.note_forbidden();
        }
        is_allowed
    }

    fn follows_aliases(&self) -> bool {
        !matches!(self.qtype, Type::CNAME | Type::ANY)
    }

    /// Writes records, unless an earlier one did not fit.
    #[inline]
    fn write(&mut self, records: impl FnOnce(&mut Writer<'c, S>) -> Result<(), Full>) {
        if !self.progress.is_full {
            self.progress.is_full = records(&mut self.writer).is_err();
        }
    }
}

/// How long a client may cache the denial of a blocked name, in seconds.
const BLOCK_TTL: u32 = 30;
