CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- values are JSON

CREATE TABLE items (
    item TEXT PRIMARY KEY,
    prompt TEXT NOT NULL,
    reference TEXT NOT NULL DEFAULT '',
    labels TEXT NOT NULL DEFAULT '{}',
    criteria TEXT NOT NULL DEFAULT '[]'
);

CREATE TABLE outputs (
    item TEXT NOT NULL REFERENCES items,
    system TEXT NOT NULL,
    text TEXT NOT NULL,
    cut INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (item, system)
);

-- One screen. A pair is in name order, and b, or both, may be empty.
CREATE TABLE cases (
    id INTEGER PRIMARY KEY,
    item TEXT NOT NULL REFERENCES items,
    a TEXT NOT NULL,
    b TEXT NOT NULL,
    gold TEXT,     -- the right answer
    free INTEGER   -- how many more raters it wants; NULL for gold and in the arena
);
CREATE INDEX wanted ON cases (id) WHERE free > 0;
CREATE INDEX golden ON cases (id) WHERE gold IS NOT NULL;

CREATE TABLE raters (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    token TEXT NOT NULL UNIQUE,
    anonymous INTEGER NOT NULL,
    joined REAL NOT NULL,
    started INTEGER NOT NULL DEFAULT 0,
    left_out INTEGER NOT NULL DEFAULT 0,
    done INTEGER NOT NULL DEFAULT 0,
    last INTEGER,                       -- the turn that they may go back to
    passed INTEGER NOT NULL DEFAULT 0   -- no case up to this one is open to them
);

-- A case in one rater's hands.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    rater INTEGER NOT NULL REFERENCES raters,
    "case" INTEGER NOT NULL REFERENCES cases,
    swapped INTEGER NOT NULL,   -- whether b was shown first
    state TEXT NOT NULL CHECK (state IN ('waiting', 'failed', 'held', 'lapsed', 'done')),
    asked REAL NOT NULL,
    shown REAL NOT NULL,
    UNIQUE (rater, "case")
);
CREATE INDEX unfinished ON turns (rater) WHERE state IN ('waiting', 'held');
CREATE INDEX recent ON turns (asked);

-- A changed vote is a new row. Its answer speaks of the case's a and b, not of the sides shown.
CREATE TABLE votes (
    id INTEGER PRIMARY KEY,
    turn INTEGER NOT NULL REFERENCES turns,
    revision INTEGER NOT NULL,
    answer TEXT NOT NULL,
    comment TEXT NOT NULL,
    seconds REAL NOT NULL,
    time REAL NOT NULL,
    UNIQUE (turn, revision)
);
CREATE TRIGGER no_delete BEFORE DELETE ON votes BEGIN SELECT RAISE(ABORT, 'votes are kept'); END;
CREATE TRIGGER no_update BEFORE UPDATE ON votes BEGIN SELECT RAISE(ABORT, 'votes are kept'); END;
