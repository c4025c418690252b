-- An older catalogue gains what it lacks of this, so a new column may be NULL or has a default.
-- Paths are bytes, as the file system has them. A file's path is root || folder || name.

CREATE TABLE state (
    recipe TEXT NOT NULL,                   -- JSON: how images are read and described
    regions INTEGER NOT NULL,               -- the version of their windows, or 0 for none
    revision INTEGER NOT NULL DEFAULT 0,    -- counts the commits
    generation INTEGER NOT NULL DEFAULT 0,  -- names the folder of the vectors
    rows INTEGER NOT NULL DEFAULT 0,        -- vectors committed; later ones in the files mean nothing
    learned INTEGER NOT NULL DEFAULT 0,     -- names the folder of the learned vectors; 0 for none
    untidy INTEGER NOT NULL DEFAULT 0       -- since the last tidying: 1 if items have changed, 2 if a user removed files
);

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    root BLOB NOT NULL,
    relative BLOB                           -- the same root as seen from the index, for when both move
);
INSERT INTO sources VALUES (0, x'', NULL);  -- holds the names of vectors computed elsewhere

-- The mount points that files were reached through.
CREATE TABLE mounts (path BLOB PRIMARY KEY);

CREATE TABLE files (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL,
    folder BLOB NOT NULL,
    name BLOB NOT NULL,
    size INTEGER,
    modified INTEGER,
    inode INTEGER,                          -- tells it from another file of the same size and time
    annotations TEXT,                       -- JSON: the file's rows of label tables
    choice TEXT,                            -- the options that left frames out, if any did
    settled INTEGER NOT NULL DEFAULT 1,     -- no later run without a table could want more of it
    described INTEGER NOT NULL DEFAULT 1,   -- it has items
    skips TEXT,                             -- JSON: [reason, kind, frames] for what it did not give
    resume TEXT,                            -- JSON: how far a slide has got, until it is whole
    UNIQUE (source, folder, name)
);

-- Where a compressed volume can be inflated from. Windows are fragments of its pixels, and go with the file.
CREATE TABLE seek_tables (file INTEGER PRIMARY KEY, key BLOB, hounsfield INTEGER, points BLOB);
CREATE INDEX seek_tables_of_key ON seek_tables (key);
CREATE TABLE seek_windows (file INTEGER, number INTEGER, data BLOB);
CREATE UNIQUE INDEX seek_windows_of_file ON seek_windows (file, number);
CREATE TRIGGER file_deleted AFTER DELETE ON files BEGIN DELETE FROM seek_tables WHERE file = old.id; END;
CREATE TRIGGER file_replaced AFTER UPDATE OF described ON files
BEGIN DELETE FROM seek_tables WHERE file = old.id; END;
CREATE TRIGGER seek_table_deleted AFTER DELETE ON seek_tables
BEGIN DELETE FROM seek_windows WHERE file = old.file; END;

-- One for each vector: a frame, or an annotated part of one. Ids ascend with the rows of the vectors.
CREATE TABLE items (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    file INTEGER NOT NULL,
    frame INTEGER NOT NULL DEFAULT 0,
    region TEXT,                            -- JSON: [x, y, width, height]
    mask BLOB,                              -- relative to the file's folder
    segment TEXT,
    series INTEGER NOT NULL,                -- a name, or minus the id of the file that stands for it
    patient INTEGER NOT NULL,               -- likewise
    identity INTEGER,                       -- what its patient is concluded from, if anything
    header INTEGER NOT NULL,                -- what the file says of the frame
    tags INTEGER NOT NULL,                  -- what the label table says
    position REAL,
    height INTEGER NOT NULL DEFAULT 0,
    width INTEGER NOT NULL DEFAULT 0,
    instance TEXT,
    digest BLOB,
    mask_digest BLOB,                       -- of its mask's file
    lesion TEXT,                            -- JSON: its largest slice's file, its segment, its measures
    hidden INTEGER NOT NULL DEFAULT 0       -- another copy of the same instance answers for it
);
CREATE INDEX items_of_file ON items (file);
CREATE INDEX items_of_instance ON items (instance, frame, digest) WHERE instance IS NOT NULL;

-- Labels that were given in the index: to an item, or to a box in an item's frame. They go before a table's.
CREATE TABLE labels (
    file INTEGER,
    frame INTEGER NOT NULL,
    digest BLOB,                            -- as the item had it: other pixels do not get the label
    region TEXT,
    mask BLOB,
    segment TEXT,
    box INTEGER NOT NULL,                   -- it was no item when it was given
    label TEXT NOT NULL,                    -- empty to hide the table's
    listed TEXT NOT NULL                    -- the table's, if any
);
CREATE INDEX labels_of_file ON labels (file, frame, region);
CREATE INDEX items_of_identity ON items (identity) WHERE identity IS NOT NULL;
CREATE INDEX items_of_digest ON items (digest) WHERE digest IS NOT NULL;

CREATE TABLE identities (
    id INTEGER PRIMARY KEY,
    text TEXT NOT NULL UNIQUE,              -- JSON: an Identity
    patient INTEGER,                        -- a name, unless the series stands in
    source TEXT NOT NULL,                   -- where that name comes from
    state INTEGER NOT NULL                  -- see identities.py
);
CREATE INDEX identities_of_patient ON identities (patient);
CREATE INDEX identities_to_resolve ON identities (id) WHERE state = 0;
-- Hashes of the names and UIDs in each identity, to find those that bear on one another.
CREATE TABLE identity_keys (key INTEGER, identity INTEGER, PRIMARY KEY (key, identity)) WITHOUT ROWID;

-- What many items share is stored once.
CREATE TABLE names (id INTEGER PRIMARY KEY, text BLOB NOT NULL UNIQUE);
CREATE TABLE header (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);  -- a JSON object
CREATE TABLE tags (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);    -- a JSON object

-- Columns of the items as arrays in the order of the vectors, so that a filter costs no SQL for each row.
CREATE TABLE arrays (name TEXT, chunk INTEGER, data BLOB NOT NULL, PRIMARY KEY (name, chunk));

-- What `learn` has fitted, for 'items' and for 'regions'.
CREATE TABLE learned (
    kind TEXT PRIMARY KEY,
    facts TEXT NOT NULL,                    -- JSON: its gain, and a fingerprint of the labels that taught it
    arrays BLOB NOT NULL,                   -- a NumPy .npz
    items TEXT NOT NULL,                    -- JSON: the ids of all that it was fitted to
    teachers TEXT                           -- JSON: what a table said of them, to learn again without it
);
