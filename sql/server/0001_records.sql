-- The project's shared record. Every key starts with project_id, so no row points into another project.

CREATE TABLE projects (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Stays the same through export and import, so that journals recognise the project.
    uid uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    name text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    cursor_key uuid NOT NULL DEFAULT gen_random_uuid(),
    -- Numbers are given out under this row's lock, so they commit in order and without gaps.
    last_event bigint NOT NULL DEFAULT 0,
    last_entry integer NOT NULL DEFAULT 0,
    last_task integer NOT NULL DEFAULT 0,
    last_receipt integer NOT NULL DEFAULT 0
) WITH (fillfactor = 30);

CREATE TABLE members (
    project_id integer NOT NULL REFERENCES projects,
    subject text NOT NULL,
    -- Stands for the member in the search index.
    number integer GENERATED ALWAYS AS IDENTITY,
    role text NOT NULL CHECK (role IN ('owner', 'admin', 'contributor', 'viewer')),
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz,
    -- What last_event is to the shared record, for the member's private records.
    last_synced bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (project_id, subject)
);
CREATE INDEX members_by_subject ON members (subject);

CREATE TABLE tokens (
    project_id integer NOT NULL,
    id text NOT NULL UNIQUE,
    subject text NOT NULL,
    hash bytea NOT NULL UNIQUE,
    scopes text[] NOT NULL CHECK (scopes <@ ARRAY['read', 'write', 'admin']),
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    revoked_at timestamptz,
    PRIMARY KEY (project_id, id),
    FOREIGN KEY (project_id, subject) REFERENCES members
);

CREATE TABLE repositories (
    project_id integer NOT NULL REFERENCES projects,
    -- host/owner/name in lower case: what tasks, entries and receipts hold as their repository.
    key text NOT NULL,
    host text NOT NULL,
    owner text NOT NULL,
    name text NOT NULL,
    url text NOT NULL,
    default_branch text,
    installation text,
    installation_permissions jsonb,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz,
    PRIMARY KEY (project_id, key)
);

CREATE TABLE tasks (
    project_id integer NOT NULL REFERENCES projects,
    number integer NOT NULL,
    version integer NOT NULL,
    title text NOT NULL,
    description text NOT NULL DEFAULT '',
    status text NOT NULL CHECK (status IN ('todo', 'in_progress', 'blocked', 'done')),
    completed_work text NOT NULL DEFAULT '',
    next_step text NOT NULL DEFAULT '',
    blockers text NOT NULL DEFAULT '',
    repository text,
    -- The last receipt that changed the task, and the last branch and commit that one gave.
    receipt integer,
    branch text,
    commit text,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    updated_by text NOT NULL,
    PRIMARY KEY (project_id, number)
) WITH (fillfactor = 70);
CREATE INDEX tasks_by_status ON tasks (project_id, status, number);

CREATE TABLE receipts (
    project_id integer NOT NULL,
    number integer NOT NULL,
    task integer NOT NULL,
    author text NOT NULL,
    harness text NOT NULL,
    session_ref text NOT NULL,
    thread_id text,
    model text,
    repository text,
    branch text,
    start_commit text,
    result_commit text,
    changed_paths text[] NOT NULL DEFAULT '{}',
    test_summary text NOT NULL DEFAULT '',
    completed_work text NOT NULL DEFAULT '',
    next_step text NOT NULL DEFAULT '',
    blockers text NOT NULL DEFAULT '',
    started_at timestamptz NOT NULL,
    finished_at timestamptz,
    PRIMARY KEY (project_id, number),
    FOREIGN KEY (project_id, task) REFERENCES tasks,
    FOREIGN KEY (project_id, author) REFERENCES members
);
CREATE INDEX receipts_by_task ON receipts (project_id, task, number);
CREATE INDEX receipts_by_session ON receipts (project_id, session_ref, number);
CREATE INDEX receipts_by_thread ON receipts (project_id, thread_id, number)
    WHERE thread_id IS NOT NULL;

ALTER TABLE tasks ADD FOREIGN KEY (project_id, receipt) REFERENCES receipts DEFERRABLE;

CREATE TABLE entries (
    project_id integer NOT NULL,
    number integer NOT NULL,
    type text NOT NULL CHECK (type IN ('note', 'decision', 'constraint')),
    title text NOT NULL,
    body text NOT NULL,
    rationale text NOT NULL DEFAULT '',
    source text NOT NULL,
    author text NOT NULL,
    task integer,
    repository text,
    supersedes integer,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (project_id, number),
    FOREIGN KEY (project_id, author) REFERENCES members,
    FOREIGN KEY (project_id, task) REFERENCES tasks,
    FOREIGN KEY (project_id, supersedes) REFERENCES entries
);
CREATE INDEX entries_by_type ON entries (project_id, type, number);
CREATE INDEX entries_by_task ON entries (project_id, task, number) WHERE task IS NOT NULL;
CREATE UNIQUE INDEX one_successor ON entries (project_id, supersedes) WHERE supersedes IS NOT NULL;

CREATE TABLE events (
    project_id integer NOT NULL REFERENCES projects,
    number bigint NOT NULL,
    at timestamptz NOT NULL,
    -- Null for the operator, who works on the server's host and is no member.
    actor text,
    action text NOT NULL,
    -- What changed: T-12, M-7, R-3, a subject, a repository or a token's id.
    target text NOT NULL,
    -- The version that a task reached.
    version integer,
    -- The new values. A record that can no longer change is not copied here.
    changes jsonb NOT NULL,
    -- Hashes of a call's request_id and of its arguments, and what a retry is answered.
    request_key bytea,
    request_hash bytea,
    result json,
    PRIMARY KEY (project_id, number)
);
CREATE UNIQUE INDEX task_versions ON events (project_id, target, version) WHERE version IS NOT NULL;
CREATE INDEX task_changes ON events (project_id, number) WHERE version > 1;
CREATE UNIQUE INDEX requests ON events (project_id, request_key) WHERE request_key IS NOT NULL;

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% on % is refused: these records are append-only', TG_OP, TG_TABLE_NAME
        USING ERRCODE = 'integrity_constraint_violation';
END
$$;

-- Whether `after` is `before` with nothing changed but texts, or lists of them, into '[erased]'.
CREATE FUNCTION is_erasure(before jsonb, after jsonb) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF jsonb_typeof(before) = 'object' AND jsonb_typeof(after) = 'object' THEN
        RETURN NOT EXISTS (
            SELECT FROM jsonb_object_keys(before || after) key
            WHERE is_erasure(before -> key, after -> key) IS NOT TRUE
        );
    END IF;
    RETURN after = before OR (jsonb_typeof(before), after) IN (
        ('string', '"[erased]"'::jsonb), ('array', '["[erased]"]'::jsonb)
    );
END
$$;

-- The one exception: `heyaira db erase` may blank the columns that the trigger names.
CREATE FUNCTION allow_only_erasure() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    before jsonb := to_jsonb(OLD);
    after jsonb := to_jsonb(NEW);
BEGIN
    IF TG_TABLE_NAME = 'entries' THEN
        before := before || '{"type": "note", "title": "[erased]"}';
    END IF;
    IF current_setting('heyaira.erasing', true) = 'on'
       AND before - TG_ARGV = after - TG_ARGV AND is_erasure(before, after) THEN
        RETURN NEW;
    END IF;
    RAISE EXCEPTION 'UPDATE on % is refused: these records are append-only', TG_TABLE_NAME
        USING ERRCODE = 'integrity_constraint_violation';
END
$$;

CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON entries
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON receipts
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER written_once BEFORE UPDATE ON entries
    FOR EACH ROW EXECUTE FUNCTION allow_only_erasure('body', 'rationale', 'source');
CREATE TRIGGER written_once BEFORE UPDATE ON events
    FOR EACH ROW EXECUTE FUNCTION allow_only_erasure('changes', 'result');
CREATE TRIGGER finished_once BEFORE UPDATE ON receipts
    FOR EACH ROW WHEN (OLD.finished_at IS NOT NULL) EXECUTE FUNCTION allow_only_erasure(
        'harness', 'session_ref', 'thread_id', 'model', 'branch', 'changed_paths', 'test_summary',
        'completed_work', 'next_step', 'blockers');
