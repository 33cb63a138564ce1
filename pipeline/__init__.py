"""A batch's whole way into the store, and rebuilding, forgetting and explaining calls.

A batch is stored wholly or not at all. After each commit the stored calls are what `dedupe` makes
of the stored observations, without the calls that were forgotten. Only the process that holds the
writer's lock runs this. It knows no client and no setting: `app` hands it a `Config`.
"""
