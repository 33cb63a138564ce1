# Use this in place of deploy/grafana's data source. The dashboards stay as they are.
# Grafana shows jsonData to every viewer, so the addresses and keys are in secrets.sql instead.
apiVersion: 1
datasources:
  - name: buddyledger
    uid: buddyledger
    type: motherduck-duckdb-datasource
    access: proxy
    editable: false
    jsonData:
      # In memory. The folders are those of secrets.sql, since the plugin may not know HOME.
      path: ":memory:?extension_directory=/var/lib/grafana/.duckdb/extensions&secret_directory=/var/lib/grafana/.duckdb/stored_secrets"
      maxOpenConns: 4
      initSql: |
        SET autoinstall_known_extensions = false;
        LOAD ducklake;
        LOAD postgres;
        LOAD httpfs;
        ATTACH IF NOT EXISTS 'ducklake:buddyledger' AS lake (READ_ONLY, CREATE_IF_NOT_EXISTS false);
        CREATE OR REPLACE VIEW calls AS FROM lake.calls;
        CREATE OR REPLACE VIEW uncounted AS FROM lake.uncounted;
        CREATE OR REPLACE VIEW diagnostics AS FROM lake.diagnostics;
        -- Each query of the lake sees its newest snapshot, so there are no files to pin.
        CREATE OR REPLACE MACRO latest() AS NULL;
        -- Any viewer can send SQL, which could otherwise read Grafana's own files.
        SET temp_directory = '';
        SET allowed_directories = ['${BUDDYLEDGER_LAKE_DATA}/'];
        SET enable_external_access = false;
