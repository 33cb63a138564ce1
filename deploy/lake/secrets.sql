-- Prepares the account that Grafana runs as. Fill in a copy, run it once with the plugin's version
-- of DuckDB (`duckdb -f secrets.sql`), and delete the copy.
-- Every viewer can send SQL, so give it a role and a key that can only read.
-- Grafana gives a plugin none of the host's variables, not even HOME. So these two folders are
-- named here and in the data source's path, and TLS is set below.
SET extension_directory = '/var/lib/grafana/.duckdb/extensions';
SET secret_directory = '/var/lib/grafana/.duckdb/stored_secrets';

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
    METADATA_PATH 'connect_timeout=10 sslmode=verify-full sslrootcert=/etc/ssl/certs/ca-certificates.crt',
    METADATA_PARAMETERS MAP {'TYPE': 'postgres', 'SECRET': 'buddyledger_catalog'}
);
