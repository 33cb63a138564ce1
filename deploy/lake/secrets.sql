-- Prepares the account that Grafana runs as. Fill in a copy, run it once with the plugin's version
-- of DuckDB (`duckdb -f secrets.sql`), and delete the copy. DuckDB keeps all this in ~/.duckdb.
-- Every viewer can send SQL, so give it a role and a key that can only read.
INSTALL ducklake;
INSTALL postgres;
INSTALL httpfs;

CREATE OR REPLACE PERSISTENT SECRET buddyledger_catalog (
    TYPE postgres,
    HOST 'postgres.example.com', PORT 5432, DATABASE 'buddyledger',
    USER 'reader', PASSWORD 'READER_PASSWORD'
);
CREATE OR REPLACE PERSISTENT SECRET buddyledger_files (
    TYPE s3, PROVIDER config, URL_STYLE 'path',
    ENDPOINT 's3.example.com', USE_SSL true, REGION 'us-east-1',
    KEY_ID 'READER_KEY_ID', SECRET 'READER_SECRET_KEY'
);
CREATE OR REPLACE PERSISTENT SECRET buddyledger (
    TYPE ducklake,
    METADATA_PATH 'connect_timeout=10',
    METADATA_PARAMETERS MAP {'TYPE': 'postgres', 'SECRET': 'buddyledger_catalog'}
);
