-- The search index: rebuildable, never authoritative. heyaira/store/index.py explains its words.

CREATE TABLE documents (
    project_id integer NOT NULL,
    owner integer NOT NULL,
    record bigint NOT NULL,
    position bigint NOT NULL,
    shelf smallint NOT NULL,
    task integer,
    repository text,
    weights jsonb NOT NULL,
    PRIMARY KEY (project_id, owner, record)
);
CREATE INDEX documents_by_shelf ON documents (project_id, owner, shelf, position);
CREATE INDEX documents_by_task ON documents (project_id, task, shelf, position)
    WHERE task IS NOT NULL;

-- What a document was before it changed, so that a cursor goes on seeing what its first page saw.
CREATE TABLE replaced_documents (
    LIKE documents,
    replaced bigint NOT NULL,
    PRIMARY KEY (project_id, owner, replaced, record)
);
CREATE INDEX replaced_by_record ON replaced_documents (project_id, record);

-- Ordered by weight, so that a common term's best documents are read without the rest. Frequent
-- vacuums keep that read inside the index.
CREATE TABLE postings (
    project_id integer NOT NULL,
    owner integer NOT NULL,
    record bigint NOT NULL,
    shelf smallint NOT NULL,
    weight smallint NOT NULL,
    term text COLLATE "C" NOT NULL,
    PRIMARY KEY (project_id, owner, shelf, term, weight, record)
) WITH (autovacuum_vacuum_insert_scale_factor = 0.02);

-- How many documents hold a term, from one document in sixteen: enough for common terms, whose
-- postings are too many to count, at a sixteenth of the cost to a write.
CREATE TABLE term_estimates (
    project_id integer NOT NULL,
    owner integer NOT NULL,
    shelf smallint NOT NULL,
    term text COLLATE "C" NOT NULL,
    documents integer NOT NULL,
    PRIMARY KEY (project_id, owner, shelf, term)
) WITH (fillfactor = 70);

CREATE TABLE shelf_sizes (
    project_id integer NOT NULL,
    owner integer NOT NULL,
    shelf smallint NOT NULL,
    repository text NOT NULL,
    documents integer NOT NULL,
    PRIMARY KEY (project_id, owner, shelf, repository)
) WITH (fillfactor = 30);

CREATE FUNCTION is_sampled(record bigint) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN left(md5(record::text), 1) = '0';

-- Count a document in (+1) or out (-1).
CREATE FUNCTION count_document(d documents, sign integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO shelf_sizes AS s
    VALUES (d.project_id, d.owner, d.shelf, coalesce(d.repository, ''), sign)
    ON CONFLICT (project_id, owner, shelf, repository) DO UPDATE SET documents = s.documents + sign;

    IF is_sampled(d.record) THEN
        INSERT INTO term_estimates AS e
        SELECT d.project_id, d.owner, d.shelf, term, 16 * sign FROM jsonb_object_keys(d.weights) term
        ON CONFLICT (project_id, owner, shelf, term) DO UPDATE SET documents = e.documents + 16 * sign;

        IF sign < 0 THEN
            DELETE FROM term_estimates
            WHERE project_id = d.project_id AND owner = d.owner AND shelf = d.shelf
              AND term = ANY (ARRAY(SELECT jsonb_object_keys(d.weights))) AND documents = 0;
        END IF;
    END IF;
END
$$;

-- Add or replace a document, touching only the postings that differ. Null weights remove it and
-- every trace of it. The caller holds the lock of the project, or of the member who owns it.
CREATE FUNCTION index_document(d documents) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    was documents;
    kept jsonb := '{}';
    gone record;
BEGIN
    DELETE FROM documents WHERE project_id = d.project_id AND owner = d.owner AND record = d.record
    RETURNING * INTO was;

    IF FOUND THEN
        IF was.shelf = d.shelf AND d.weights IS NOT NULL THEN
            -- Concatenation reads a large value from storage once, instead of once for each term.
            kept := was.weights || '{}';
        END IF;
        FOR gone IN
            SELECT key, value FROM jsonb_each(was.weights)
            WHERE kept = '{}' OR d.weights -> key IS DISTINCT FROM value
        LOOP
            DELETE FROM postings
            WHERE project_id = d.project_id AND owner = d.owner AND shelf = was.shelf
              AND term = gone.key COLLATE "C" AND weight = gone.value::smallint AND record = d.record;
        END LOOP;
        PERFORM count_document(was, -1);
        INSERT INTO replaced_documents SELECT was.*, d.position;
    END IF;

    IF d.weights IS NULL THEN
        DELETE FROM replaced_documents
        WHERE project_id = d.project_id AND owner = d.owner AND record = d.record;
        RETURN;
    END IF;

    INSERT INTO documents SELECT d.*;
    INSERT INTO postings
    SELECT d.project_id, d.owner, d.record, d.shelf, value::smallint, key
    FROM jsonb_each(d.weights) WHERE kept -> key IS DISTINCT FROM value;
    PERFORM count_document(d, 1);
END
$$;

-- One shelf as it stood at a position.
CREATE FUNCTION shelf_at(project integer, member integer, shelved smallint, at bigint)
RETURNS SETOF documents LANGUAGE sql STABLE AS $$
    SELECT * FROM documents
    WHERE project_id = project AND owner = member AND shelf = shelved AND position <= at
    UNION ALL
    SELECT project_id, owner, record, position, shelf, task, repository, weights
    FROM replaced_documents
    WHERE project_id = project AND owner = member AND shelf = shelved AND position <= at
      AND replaced > at
$$;
