-- Steps, and an order of threads that needs no clock.

ALTER TABLE messages ADD COLUMN replies_to TEXT;
ALTER TABLE messages ADD COLUMN is_plan INTEGER NOT NULL DEFAULT 0;

CREATE TABLE steps (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    run TEXT NOT NULL REFERENCES runs (id),
    session TEXT NOT NULL,
    revision INTEGER NOT NULL,
    at TEXT NOT NULL,
    event INTEGER NOT NULL,  -- the one that recorded this revision
    record TEXT NOT NULL
);
CREATE INDEX steps_by_run ON steps (run);

-- The place of each message and step in each branch that has it: by position, then by arrival.
CREATE TABLE history (
    change INTEGER PRIMARY KEY AUTOINCREMENT,  -- a new one whenever the record or its place changes
    branch TEXT NOT NULL,
    record TEXT NOT NULL,
    -- A `prompt` begins a turn. `forgotten` marks where the user said something that is gone, and
    -- `unseen` a record that was rewound before it arrived.
    kind TEXT NOT NULL CHECK (kind IN ('prompt', 'message', 'step', 'forgotten', 'unseen')),
    position INTEGER NOT NULL,  -- below 0 for what precedes the branch's own transcript
    arrival INTEGER NOT NULL,
    is_given INTEGER NOT NULL DEFAULT 0,  -- the position came with the record
    is_routine INTEGER NOT NULL DEFAULT 0,
    is_rewound INTEGER NOT NULL DEFAULT 0,
    -- The position before the last move, and that move's change: a cursor keeps to the old order.
    moved_from INTEGER,
    moved_by INTEGER,
    UNIQUE (record, branch)
);
CREATE INDEX history_in_order ON history (branch, position, arrival);
CREATE INDEX history_by_change ON history (branch, change);
CREATE INDEX history_turns ON history (branch, position, arrival)
    WHERE kind IN ('prompt', 'forgotten');

INSERT INTO history (branch, record, kind, position, arrival)
SELECT b.branch, m.id, iif(m.role = 'user', 'prompt', 'message'),
    -row_number() OVER (PARTITION BY b.branch ORDER BY b.at DESC, b.seq DESC), 0
FROM branch_messages b JOIN messages m USING (seq);

-- A checkpoint that was current stays so. What follows `;` marks the messages alone, so that a
-- supplied summary outlasts the steps that a transcript adds.
UPDATE checkpoints SET history = iif(
    history = (SELECT count(*) || ' ' || max(m.event)
               FROM runs r JOIN branch_messages b USING (branch) JOIN messages m ON m.seq = b.seq
               WHERE r.id = checkpoints.run),
    (SELECT count(*) || ' ' || max(change) || ';' || count(*) || ' ' || sum(m.revision)
     FROM runs r JOIN history h USING (branch) JOIN messages m ON m.id = h.record
     WHERE r.id = checkpoints.run),
    '');
DROP TABLE branch_messages;

-- These find the dates that a clock left in the future before it was corrected.
CREATE INDEX runs_by_last_date
    ON runs (max(started_at, coalesce(last_message_at, ''), coalesce(finished_at, '')));
CREATE INDEX forgotten_sessions ON forgets (at) WHERE scope = 'session';

-- Earlier cursors named their place by its time.
UPDATE settings SET value = randomblob(32) WHERE name = 'cursor_key';

-- The last prompt of each thread whose unfinished work was dismissed.
CREATE TABLE dismissals (prompt TEXT PRIMARY KEY);

-- What a briefing looks for: unfinished threads, and their successors.
CREATE INDEX checkpoints_unfinished ON checkpoints (json_extract(record, '$.at'))
    WHERE json_valid(record) AND json_array_length(record, '$.summary.next_steps') > 0;
CREATE INDEX checkpoints_by_predecessor ON checkpoints (json_extract(record, '$.continues.session'))
    WHERE json_valid(record);
