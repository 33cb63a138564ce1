"""Settings, the pipeline that joins the other folders, the sidecar and the command line."""
