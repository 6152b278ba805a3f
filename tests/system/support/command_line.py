"""Changes a command line, where an option may not be given twice."""


def with_options(command, *options):
    """The command with these options and their values, in place of those of the same names."""
    names = {word for word in options if str(word).startswith("--")}
    kept = [word for before, word in zip([None, *command], command) if not {before, word} & names]
    return [*kept, *options]
