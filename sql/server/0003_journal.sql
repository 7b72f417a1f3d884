-- What journals have synced. Private to the subject who synced it; it makes no events.

CREATE TABLE messages (
    project_id integer NOT NULL,
    subject text NOT NULL,
    id text NOT NULL,
    -- Consecutive within a session, so that search finds a message's neighbours by number.
    number bigint NOT NULL,
    session text NOT NULL,
    agent text NOT NULL,
    role text NOT NULL,
    status text NOT NULL,
    revision integer NOT NULL,
    run text,
    progress boolean,
    text text NOT NULL,
    at timestamptz NOT NULL,
    PRIMARY KEY (project_id, subject, id),
    UNIQUE (project_id, subject, number),
    FOREIGN KEY (project_id, subject) REFERENCES members
);
CREATE INDEX messages_by_session ON messages (project_id, subject, session, number)
    WHERE session IS NOT NULL;  -- always; see documents_by_shelf

-- Each session's newest checkpoint.
CREATE TABLE checkpoints (
    project_id integer NOT NULL,
    subject text NOT NULL,
    session text NOT NULL,
    number bigint NOT NULL,
    id text NOT NULL,
    at timestamptz NOT NULL,
    -- Other members may read it.
    shared boolean NOT NULL,
    task integer,
    repository text,
    branch text,
    -- The ids of the messages that it quotes.
    sources text[] NOT NULL,
    record json NOT NULL,
    PRIMARY KEY (project_id, subject, session),
    UNIQUE (project_id, subject, number),
    FOREIGN KEY (project_id, subject) REFERENCES members,
    FOREIGN KEY (project_id, task) REFERENCES tasks
);
CREATE INDEX checkpoints_by_id ON checkpoints (project_id, id);
CREATE INDEX checkpoints_by_age ON checkpoints (project_id, subject, at);
CREATE INDEX checkpoints_shared ON checkpoints (project_id, at) WHERE shared;
CREATE INDEX checkpoints_by_branch ON checkpoints (project_id, branch, at) WHERE branch IS NOT NULL;
CREATE INDEX checkpoints_by_task ON checkpoints (project_id, task, at) WHERE task IS NOT NULL;

-- Kept, so that no later sync brings the text back.
CREATE TABLE forgets (
    project_id integer NOT NULL,
    subject text NOT NULL,
    scope text NOT NULL,
    id text NOT NULL,
    at timestamptz NOT NULL,
    PRIMARY KEY (project_id, subject, scope, id),
    FOREIGN KEY (project_id, subject) REFERENCES members
);

-- One for each batch. A journal whose last mark is missing knows that the database was restored.
CREATE TABLE sync_marks (
    project_id integer NOT NULL,
    subject text NOT NULL,
    mark text NOT NULL,
    PRIMARY KEY (project_id, subject, mark),
    FOREIGN KEY (project_id, subject) REFERENCES members
);
