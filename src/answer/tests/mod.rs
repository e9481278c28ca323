mod autopath;
mod cluster;
mod forwarded;
mod listing;
mod protocol;
mod routes;
mod static_records;
