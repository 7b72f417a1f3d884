-- What a briefing looks for: unfinished threads, their successors, and rules that bind one task.

CREATE INDEX checkpoints_unfinished ON checkpoints (project_id, at)
    WHERE json_array_length(record -> 'summary' -> 'next_steps') > 0
      AND record -> 'dismissed' IS NULL;
CREATE INDEX checkpoints_by_predecessor
    ON checkpoints (project_id, (record -> 'continues' ->> 'session'))
    WHERE record -> 'continues' ->> 'session' IS NOT NULL;
CREATE INDEX checkpoints_by_session ON checkpoints (project_id, session) WHERE shared;
CREATE INDEX constraints_of_tasks ON documents (project_id, task)
    WHERE shelf = 2 AND task IS NOT NULL;
