"""The running sidecar: the server, who gets in, and the worker that writes.

An export is acknowledged once it is committed to the inbox. The worker reconciles it afterwards.

Its threads:
- The event loop serves HTTP and gRPC and checks tokens. The decoder decodes exports for it.
- The intake commits waiting exports to the inbox together.
- The worker takes turns at reconciling, scanning, commands' requests, settings and publishing.
  The publishers write Parquet files for it, and the watcher passes on file notifications.
- The forwarder sends records in order of arrival, and commits its place.
- The page's pool and the answering thread query the published files, and the lake's thread runs a
  child process that writes from them.

Only the intake, the worker, the publishers and the forwarder use the ledger, each with its own
connection.

A route reads through `_open_reader`, whose views hold only the user's rows for a `read-own` token.
The gate refuses such a token any answer that did not ask `only_user()`, so a new route is limited
or closed. Whatever is cached between requests must be cached for each such user apart.
"""
