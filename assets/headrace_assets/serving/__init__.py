"""The way out: published marts, and exports. Both read the models' change logs."""
