"""`headrace cache`."""

from argparse import ArgumentParser, Namespace

from headrace.cli.options import add_output_options
from headrace.cli.streams import Status, write_result


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "HEADRACE_CACHE_DIR moves the cache, and HEADRACE_CACHE_MIB sets its limit."
    parser.add_argument("--clear", action="store_true", help="first delete all that no running build is using")
    add_output_options(parser)


def run(options: Namespace) -> Status:
    from headrace.backends import eviction
    from headrace.backends.cache import cache_folder
    from headrace.report import cache

    folder, most_bytes = cache_folder().absolute(), eviction.most_bytes()
    if options.clear:
        eviction.trim(folder, 0)
    render = cache.as_json if options.format == "json" else cache.as_text
    write_result(render(folder, list(eviction.entries(folder)), most_bytes), options.output)
    return Status.CLEAN
