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
-- The condition always holds. It keeps a planner that has no statistics yet from using this index
-- for queries that name no shelf.
CREATE INDEX documents_by_shelf ON documents (project_id, owner, shelf, position)
    WHERE shelf IS NOT NULL;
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

-- The position at which the postings stand. A write leaves its document waiting, and one write in
-- a few dozen posts all that wait: far cheaper than each changing scores of index pages itself.
CREATE TABLE posted (
    project_id integer NOT NULL,
    owner integer NOT NULL,
    up_to bigint NOT NULL,
    PRIMARY KEY (project_id, owner)
);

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

CREATE FUNCTION postings_of(given documents[]) RETURNS SETOF postings LANGUAGE sql IMMUTABLE AS $$
    SELECT project_id, owner, record, shelf, value::smallint, key COLLATE "C"
    FROM unnest(given), jsonb_each(weights)
$$;

-- Take some documents out of the postings and put others in, touching only the rows that differ.
CREATE FUNCTION repost(leaving documents[], arriving documents[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    p postings;
    e term_estimates;
BEGIN
    IF cardinality(leaving) = 0 THEN
        INSERT INTO postings SELECT * FROM postings_of(arriving) ORDER BY shelf, term;
    ELSE
        FOR p IN SELECT * FROM postings_of(leaving) EXCEPT SELECT * FROM postings_of(arriving) LOOP
            DELETE FROM postings
            WHERE (project_id, owner, shelf, term, weight, record)
                = (p.project_id, p.owner, p.shelf, p.term, p.weight, p.record);
        END LOOP;
        INSERT INTO postings
        SELECT * FROM postings_of(arriving) EXCEPT SELECT * FROM postings_of(leaving);
    END IF;

    FOR e IN
        WITH changed AS (
            INSERT INTO term_estimates AS t
            SELECT project_id, owner, shelf, term, 16 * sum(sign)
            FROM (SELECT *, 1 AS sign FROM unnest(arriving)
                  UNION ALL SELECT *, -1 FROM unnest(leaving)) d, jsonb_object_keys(weights) term
            WHERE is_sampled(record) GROUP BY 1, 2, 3, 4 HAVING sum(sign) <> 0
            ON CONFLICT (project_id, owner, shelf, term)
            DO UPDATE SET documents = t.documents + excluded.documents
            RETURNING *
        )
        SELECT * FROM changed WHERE documents = 0
    LOOP
        DELETE FROM term_estimates
        WHERE (project_id, owner, shelf, term) = (e.project_id, e.owner, e.shelf, e.term);
    END LOOP;
END
$$;

-- The documents that were replaced after a position, as they stood at it.
CREATE FUNCTION replaced_since(project integer, member integer, at bigint)
RETURNS SETOF documents LANGUAGE sql STABLE AS $$
    SELECT project_id, owner, record, position, shelf, task, repository, weights
    FROM replaced_documents
    WHERE project_id = project AND owner = member AND replaced > at AND position <= at
$$;

-- Add or replace a document. Null weights remove it and every trace of it. The caller holds the
-- lock of the project, or of the member who owns it.
CREATE FUNCTION index_document(d documents) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    was documents;
    so_far bigint := coalesce(
        (SELECT up_to FROM posted WHERE project_id = d.project_id AND owner = d.owner), 0);
BEGIN
    DELETE FROM documents WHERE project_id = d.project_id AND owner = d.owner AND record = d.record
    RETURNING * INTO was;
    IF FOUND THEN
        INSERT INTO replaced_documents SELECT was.*, greatest(d.position, so_far + 1);
        UPDATE shelf_sizes SET documents = documents - 1
        WHERE (project_id, owner, shelf, repository)
            = (d.project_id, d.owner, was.shelf, coalesce(was.repository, ''));
    END IF;

    IF d.weights IS NULL THEN
        PERFORM repost(ARRAY(SELECT r FROM replaced_since(d.project_id, d.owner, so_far) r
                             WHERE record = d.record), '{}');
        DELETE FROM replaced_documents
        WHERE project_id = d.project_id AND owner = d.owner AND record = d.record;
        RETURN;
    END IF;

    INSERT INTO documents SELECT d.*;
    INSERT INTO shelf_sizes AS s
    VALUES (d.project_id, d.owner, d.shelf, coalesce(d.repository, ''), 1)
    ON CONFLICT (project_id, owner, shelf, repository) DO UPDATE SET documents = s.documents + 1;

    IF d.position <= so_far THEN
        PERFORM repost('{}', ARRAY[d]);
    -- Every search reads what waits, so that must be few documents, and no large one.
    ELSIF d.position >= so_far + 48
        OR greatest(pg_column_size(d.weights), pg_column_size(was.weights || '{}')) > 8000
    THEN
        PERFORM repost(
            ARRAY(SELECT r FROM replaced_since(d.project_id, d.owner, so_far) r),
            ARRAY(SELECT waiting FROM (
                      SELECT DISTINCT shelf FROM shelf_sizes
                      WHERE project_id = d.project_id AND owner = d.owner) s,
                  LATERAL (SELECT waiting FROM documents waiting
                           WHERE project_id = d.project_id AND owner = d.owner AND shelf = s.shelf
                             AND position > so_far OFFSET 0) found));
        INSERT INTO posted VALUES (d.project_id, d.owner, d.position)
        ON CONFLICT (project_id, owner) DO UPDATE SET up_to = d.position;
    END IF;
END
$$;

-- One shelf as it stood at a position.
CREATE FUNCTION shelf_at(project integer, member integer, shelved smallint, at bigint)
RETURNS SETOF documents LANGUAGE sql STABLE AS $$
    SELECT * FROM documents
    WHERE project_id = project AND owner = member AND shelf = shelved AND position <= at
    UNION ALL
    SELECT * FROM replaced_since(project, member, at) WHERE shelf = shelved
$$;
