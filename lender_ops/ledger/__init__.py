"""The append-only record: tables, sealed writes and pinned reads. The only SQL on our database."""
