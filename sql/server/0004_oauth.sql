-- OAuth. Keys, clients and attempts belong to no project; a grant belongs to one.

CREATE TABLE keys (
    subject text PRIMARY KEY,
    hash bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE clients (
    id text PRIMARY KEY,
    name text NOT NULL,
    redirect_uris text[] NOT NULL,
    auth_method text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- Null once someone has approved the client.
    expires_at timestamptz
);
CREATE INDEX unused_clients ON clients (expires_at) WHERE expires_at IS NOT NULL;

-- A grant exists from the moment of consent, so whatever revokes it also voids its unused code.
CREATE TABLE grants (
    project_id integer NOT NULL,
    id text NOT NULL UNIQUE,
    subject text NOT NULL,
    scopes text[] NOT NULL CHECK (scopes <@ ARRAY['read', 'write', 'admin']),
    -- A registration's id, or the URL of a client ID metadata document.
    client_id text NOT NULL,
    client_name text NOT NULL,
    auth_method text NOT NULL,
    redirect_uri text NOT NULL,
    code_hash bytea NOT NULL UNIQUE,
    code_challenge text NOT NULL,
    -- Of the current refresh token, which is derived from it. 0 until the code is used.
    generation integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    refreshed_at timestamptz,
    -- Of the code, and later of the current refresh token.
    expires_at timestamptz NOT NULL,
    revoked_at timestamptz,
    PRIMARY KEY (project_id, id),
    FOREIGN KEY (project_id, subject) REFERENCES members
);
CREATE INDEX grants_by_subject ON grants (subject);
CREATE INDEX grants_by_expiry ON grants (expires_at);

-- When each recent refresh token was replaced.
CREATE TABLE rotations (
    project_id integer NOT NULL,
    grant_id text NOT NULL,
    generation integer NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project_id, grant_id, generation),
    FOREIGN KEY (project_id, grant_id) REFERENCES grants ON DELETE CASCADE
);

CREATE TABLE attempts (
    -- A hash of what is counted and for whom.
    key bytea PRIMARY KEY,
    count integer NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX attempts_by_expiry ON attempts (expires_at);
