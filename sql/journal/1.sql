-- `sent` is 0 while a record waits for sync, 1 once the server has it, and 2 if it was refused.
-- `destination` names a server, project and subject (see connection.py), or is '' for none.

CREATE TABLE branches (
    name TEXT PRIMARY KEY,
    copied_up_to TEXT,  -- the last message of the history that it started from
    created_at TEXT NOT NULL
);

CREATE TABLE runs (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    branch TEXT NOT NULL REFERENCES branches,
    work_tree TEXT NOT NULL,
    destination TEXT NOT NULL,
    held INTEGER NOT NULL,  -- goes up only on a typed sync
    started_at TEXT NOT NULL,
    last_message_at TEXT,
    finished_at TEXT,
    status TEXT CHECK (status IN ('complete', 'partial', 'failed', 'pending'))
);
CREATE INDEX runs_by_session ON runs (session, started_at);

CREATE TABLE messages (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    run TEXT NOT NULL REFERENCES runs (id),
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    role TEXT NOT NULL CHECK (role IN ('user', 'assistant')),
    status TEXT NOT NULL CHECK (status IN ('complete', 'partial', 'failed', 'pending')),
    revision INTEGER NOT NULL,
    progress INTEGER NOT NULL,
    at TEXT NOT NULL,
    event INTEGER NOT NULL,  -- the one that recorded this revision
    sent INTEGER NOT NULL DEFAULT 0,
    text TEXT NOT NULL
);
CREATE INDEX messages_by_run ON messages (run, sent);

-- A branch's history: what was said on it, and what it started from.
CREATE TABLE branch_messages (
    branch TEXT NOT NULL REFERENCES branches ON DELETE CASCADE,
    at TEXT NOT NULL,
    seq INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    PRIMARY KEY (branch, at, seq)
) WITHOUT ROWID;
CREATE INDEX branch_messages_by_message ON branch_messages (seq);

CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    hash BLOB UNIQUE,  -- set for what a spool file could replay
    kind TEXT NOT NULL,
    session TEXT NOT NULL,  -- '' for one about the journal itself
    record TEXT NOT NULL,  -- the id of what it is about, or ''
    at TEXT NOT NULL,
    details TEXT NOT NULL
);
CREATE INDEX events_by_session ON events (session, seq) WHERE kind != 'message.recorded';
CREATE TRIGGER events_are_append_only BEFORE UPDATE ON events
BEGIN
    SELECT RAISE(ABORT, 'events are append-only');
END;

CREATE TABLE checkpoints (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    run TEXT NOT NULL REFERENCES runs (id),
    session TEXT NOT NULL,
    history TEXT NOT NULL,  -- changes whenever the messages that it sums up do
    supplied INTEGER NOT NULL,  -- its summary came from outside and cannot be made again
    sent INTEGER NOT NULL DEFAULT 0,
    record TEXT NOT NULL
);
CREATE INDEX checkpoints_by_session ON checkpoints (session, seq);
CREATE INDEX checkpoints_by_run ON checkpoints (run, sent);

CREATE TABLE checkpoint_sources (
    checkpoint TEXT NOT NULL REFERENCES checkpoints (id) ON DELETE CASCADE,
    message TEXT NOT NULL,
    PRIMARY KEY (checkpoint, message)
) WITHOUT ROWID;
CREATE INDEX checkpoint_sources_by_message ON checkpoint_sources (message);

CREATE TABLE native_states (
    session TEXT NOT NULL,
    provider TEXT NOT NULL,
    at TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (session, provider)
);

CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    expires_at TEXT NOT NULL
);

CREATE TABLE artifacts (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    path TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    size INTEGER NOT NULL,
    metadata TEXT NOT NULL,
    at TEXT NOT NULL
);

-- What must never be stored again, once for each destination that has to be told.
CREATE TABLE forgets (
    id TEXT NOT NULL,
    scope TEXT NOT NULL CHECK (scope IN ('message', 'session')),
    destination TEXT NOT NULL,
    at TEXT NOT NULL,
    sent INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (id, scope, destination)
);

-- The server's mark for the last batch, by which a restored server is noticed.
CREATE TABLE marks (
    destination TEXT PRIMARY KEY,
    mark TEXT NOT NULL
);

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value NOT NULL
);
INSERT INTO settings VALUES ('cursor_key', randomblob(32));
