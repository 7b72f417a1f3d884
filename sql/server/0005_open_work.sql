-- What a briefing looks for: unfinished threads, their successors, and the rules that bind everyone.

-- Kept beside the record, so that no query has to parse the records that it passes over.
ALTER TABLE checkpoints
    -- The last prompt of a thread that has an open request and was not dismissed.
    ADD open_prompt text GENERATED ALWAYS AS (
        CASE WHEN record #> '{summary,next_steps,0}' IS NOT NULL AND record -> 'dismissed' IS NULL
              AND record #>> '{summary,next_steps,0,label}' IS DISTINCT FROM 'proposed'
        THEN coalesce(record #>> '{summary,next_steps,-1,sources,0}', session) END) STORED,
    -- The session whose work it took up, that session's last prompt then, and whether it is still
    -- at that work.
    ADD predecessor text GENERATED ALWAYS AS (record #>> '{continues,session}') STORED,
    ADD taken_prompt text GENERATED ALWAYS AS (record #>> '{continues,last_prompt}') STORED,
    ADD is_same_work boolean GENERATED ALWAYS AS (coalesce(
        record #>> '{continues,request}' = record #>> '{summary,goals,0,sources,0}', false)) STORED;

CREATE INDEX checkpoints_unfinished ON checkpoints (project_id, subject, at)
    WHERE open_prompt IS NOT NULL;
CREATE INDEX checkpoints_shared_unfinished ON checkpoints (project_id, at)
    WHERE open_prompt IS NOT NULL AND shared;
CREATE INDEX checkpoints_by_predecessor ON checkpoints (project_id, predecessor)
    WHERE predecessor IS NOT NULL;
CREATE INDEX checkpoints_by_session ON checkpoints (project_id, session) WHERE shared;
CREATE INDEX general_constraints ON documents (project_id, position) INCLUDE (record, repository)
    WHERE shelf = 2 AND task IS NULL;
