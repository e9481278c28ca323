mod cluster;
mod protocol;
mod static_records;
