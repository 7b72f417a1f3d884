-- A probe and a list of tasks read neither all open tasks to find the newest, nor to count them.

CREATE INDEX open_tasks_by_age
    ON tasks (project_id, coalesce(repository, ''), status, updated_at, number)
    WHERE status IN ('todo', 'in_progress', 'blocked');
-- A long branch name and a long repository key would not fit in one row of an index.
CREATE INDEX tasks_by_branch
    ON tasks (project_id, md5(branch), coalesce(repository, ''), status, updated_at, number)
    WHERE branch IS NOT NULL;

CREATE TABLE task_counts (
    project_id integer NOT NULL,
    repository text NOT NULL,
    status text NOT NULL,
    tasks integer NOT NULL,
    -- How many of those have one.
    next_steps integer NOT NULL,
    blockers integer NOT NULL,
    PRIMARY KEY (project_id, repository, status)
) WITH (fillfactor = 30);

-- Once a statement, so that an import does not change one row again for each of its tasks.
CREATE FUNCTION count_tasks() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changes task_counts[] := ARRAY(
        SELECT (project_id, coalesce(repository, ''), status,
                1, (next_step <> '')::int, (blockers <> '')::int)::task_counts FROM after);
BEGIN
    IF TG_OP = 'UPDATE' THEN
        changes := changes || ARRAY(
            SELECT (project_id, coalesce(repository, ''), status,
                    -1, -(next_step <> '')::int, -(blockers <> '')::int)::task_counts FROM before);
    END IF;
    INSERT INTO task_counts AS c
    SELECT project_id, repository, status, sum(tasks), sum(next_steps), sum(blockers)
    FROM unnest(changes) GROUP BY 1, 2, 3
    HAVING (sum(tasks), sum(next_steps), sum(blockers)) <> (0, 0, 0)
    ON CONFLICT (project_id, repository, status) DO UPDATE SET
        tasks = c.tasks + excluded.tasks,
        next_steps = c.next_steps + excluded.next_steps,
        blockers = c.blockers + excluded.blockers;
    RETURN NULL;
END
$$;

-- A task is deleted only with its project, and so with its counts.
CREATE TRIGGER counted_when_added AFTER INSERT ON tasks REFERENCING NEW TABLE AS after
    FOR EACH STATEMENT EXECUTE FUNCTION count_tasks();
CREATE TRIGGER counted_when_changed AFTER UPDATE ON tasks
    REFERENCING OLD TABLE AS before NEW TABLE AS after
    FOR EACH STATEMENT EXECUTE FUNCTION count_tasks();

INSERT INTO task_counts
SELECT project_id, coalesce(repository, ''), status, count(*),
       count(*) FILTER (WHERE next_step <> ''), count(*) FILTER (WHERE blockers <> '')
FROM tasks GROUP BY 1, 2, 3;
