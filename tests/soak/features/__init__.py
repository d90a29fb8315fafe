"""One module for each group of the gateway's features: its config, its servers, and the traffic that checks it."""
