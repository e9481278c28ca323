mod autopath;
mod cluster;
mod forwarded;
mod listing;
mod protocol;
mod static_records;
