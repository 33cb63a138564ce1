-- Creates the lake's database and its two roles: psql -U postgres -f catalog.sql
-- Then give each role a password: \password hub and \password reader
CREATE ROLE hub LOGIN;
CREATE ROLE reader LOGIN;
CREATE DATABASE buddyledger OWNER hub;
\connect buddyledger
-- The first hub creates the tables, and DuckLake adds more as it goes.
ALTER DEFAULT PRIVILEGES FOR ROLE hub GRANT SELECT ON TABLES TO reader;
