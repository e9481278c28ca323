//! DNS over HTTPS (RFC 8484) and QUIC (RFC 9250), through hickory-server.

use std::io;
use std::net::{TcpListener, UdpSocket};
use std::sync::Arc;

use hickory_proto::op::{Edns, Header, HeaderCounts, Metadata, ResponseCode};
use hickory_proto::rr::rdata::NULL;
use hickory_proto::rr::rdata::opt::EdnsOption;
use hickory_proto::rr::{Name, RData, Record};
use hickory_proto::serialize::binary::{BinDecodable, BinDecoder};
use hickory_server::net::runtime::Time;
use hickory_server::server::{Request, RequestHandler, ResponseHandler, ResponseInfo};
use hickory_server::zone_handler::MessageResponseBuilder;

use super::respond::{Responder, Response, with_buffer};
use crate::tls::Identity;
use crate::wire::{self, Message, Section, Transport};

/// Listens until it is dropped.
pub struct Server {
    _https: hickory_server::Server<Handler>,
    _quic: hickory_server::Server<Handler>,
}

impl Server {
    pub fn start(
        listeners: Vec<TcpListener>,
        sockets: Vec<UdpSocket>,
        identity: &Identity,
        responder: &Arc<Responder>,
    ) -> io::Result<Self> {
        let server = |transport: Transport| {
            hickory_server::Server::new(Handler(Arc::clone(responder), transport))
        };
        let (mut https, mut quic) = (server(Transport::Https), server(Transport::Quic));
        let timeout = responder.config.tcp_idle_timeout;
        for listener in listeners {
            let (tls, path) = (identity.server_config("h2")?, "/dns-query".to_owned());
            https.register_https_listener_with_tls_config(
                listener.try_into()?,
                timeout,
                tls,
                None,
                path,
            )?;
        }
        for socket in sockets {
            quic.register_quic_listener_and_tls_config(
                socket.try_into()?,
                timeout,
                identity.server_config("doq")?,
            )
            .map_err(io::Error::other)?;
        }
        Ok(Self {
            _https: https,
            _quic: quic,
        })
    }
}

struct Handler(Arc<Responder>, Transport);

#[async_trait::async_trait]
impl RequestHandler for Handler {
    async fn handle_request<R: ResponseHandler, T: Time>(
        &self,
        request: &Request,
        sender: R,
    ) -> ResponseInfo {
        let Self(responder, transport) = self;
        let outcome = with_buffer(|buffer| {
            match responder
                .batch(*transport)
                .respond(request.src(), request.as_slice(), buffer)
            {
                Response::Now(len) => Some(Ok(buffer[..len].to_vec())),
                Response::Later(deferred) => Some(Err(deferred)),
                Response::None | Response::Transfer(_) => None,
            }
        });
        match outcome {
            Some(Ok(reply)) => _ = send(request, sender, &reply).await,
            // hickory-server takes a connection's next QUIC query only after this returns.
            Some(Err(deferred)) => {
                let request = Request::from_bytes(
                    request.as_slice().into(),
                    request.src(),
                    request.protocol(),
                );
                let own = Arc::clone(responder);
                responder.spawn(async move {
                    if let (Ok(request), Some(reply)) = (request, deferred.finish(&own).await) {
                        send(&request, sender, &reply).await;
                    }
                });
            }
            None => {}
        }
        // hickory-server does not look at this.
        let (metadata, counts) = (
            Metadata::response_from_request(&request.metadata),
            HeaderCounts::default(),
        );
        Header { metadata, counts }.into()
    }
}

/// hickory-server sends only what it has encoded itself. Given each record's
/// data as opaque bytes, it changes none.
async fn send(request: &Request, mut sender: impl ResponseHandler, reply: &[u8]) -> Option<()> {
    let message = Message::parse(reply)?;
    let mut metadata = Header::read(&mut BinDecoder::new(reply)).ok()?.metadata;
    metadata.response_code = <ResponseCode as From<u16>>::from(message.rcode().0);
    let [answers, authorities, additionals] =
        [Section::Answer, Section::Authority, Section::Additional].map(|section| {
            let records = message.records().filter(|record| record.section == section);
            records.filter_map(opaque).collect::<Vec<Record>>()
        });
    let mut builder = MessageResponseBuilder::from_message_request(request);
    let mut edns = Edns::new();
    if let Some(asked) = &request.edns {
        edns.set_max_payload(1232)
            .set_dnssec_ok(asked.flags().dnssec_ok);
        if let Some(code) = message.extended_error {
            let option = EdnsOption::Unknown(wire::EXTENDED_ERROR, code.to_be_bytes().into());
            edns.options_mut().insert(option);
        }
        builder.edns(&edns);
    }
    let response = builder.build(metadata, &answers, &authorities, [], &additionals);
    sender.send_response(response).await.ok().map(drop)
}

fn opaque(record: wire::Record<'_>) -> Option<Record> {
    let rdata = if record.data.is_empty() {
        NULL::new()
    } else {
        NULL::with(record.data.into())
    };
    let data = RData::Unknown {
        code: record.rtype.0.into(),
        rdata,
    };
    Some(Record::from_rdata(
        Name::from_labels(record.owner.labels()).ok()?,
        record.ttl,
        data,
    ))
}
