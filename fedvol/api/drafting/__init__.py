"""Terms for a new study, drafted from a sample or a data dictionary."""
