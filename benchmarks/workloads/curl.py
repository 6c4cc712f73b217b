"""curl's transfers over most of its protocols, all with servers of our own."""

import shlex
from contextlib import ExitStack
from pathlib import Path

from benchmarks.workloads import servers
from benchmarks.workloads.servers import LOOPBACK, TEXT, reserved_address, serving
from benchmarks.workspace import run_tool

_TRANSFERS = """
    http://{http}/plain -v -i -D headers -w '%{{json}} %{{header_json}} %{{time_total}} %header{{etag}}'
    'http://{http}/{{plain,chunked,large}}?[1-2]' -o 'page#1#2' --progress-bar --trace trace --trace-time
    'http://{http}/plain?[1-6]' --parallel --parallel-max 3 -b jar -c jar --alt-svc services
    http://mill.test:{port}/moved --resolve mill.test:{port}:{loopback} -L -b jar -c jar -e ';auto' --libcurl calls.c
    http://{http}/gzip --compressed --tr-encoding --etag-save etag --limit-rate 1M -O -J -R
    http://{http}/plain -I -z 'Jan 1 2019' --next http://{http}/plain -0 -r 0-9 --url-query a=b --etag-compare etag
    http://{http}/moved -L -d a=1 --data-urlencode b@text --next http://{http}/plain --json @text
    http://{http}/moved -L -F a=1 -F 'b=@text;encoder=base64' -F 'c=<text;encoder=quoted-printable'
    http://{http}/moved -L -F 'a=(;type=multipart/mixed' -F 'b=one;encoder=7bit' -F 'c=two;encoder=8bit' -F '=)'
    http://{http}/digest --anyauth -u miller:flour -T text
    http://{http}/plain -T text -H 'Transfer-Encoding: chunked' --aws-sigv4 aws:amz:here:mill -u miller:flour
    http://{http}/plain --proxy http://{http} --proxy-user miller:flour --oauth2-bearer token
    http://{http}/plain --proxy http://{http} --proxytunnel
    http://{closed}/ --next http://{http}/late --max-time 0.2 --next http://{http}/absent -f --next http://{http}/plain
    file://{folder}/text -r 5- --next file://{folder}/copy -T text
    ftp://{ftp}/folder/text ftp://{ftp}/folder/ -Q NOOP -R --next ftp://{ftp}/text -T text --next ftp://{ftp}/text -I
    smtp://{smtp}/mill.test --mail-from a@mill.test --mail-rcpt b@mill.test -T text -u miller:flour
    smtp://{smtp}/mill.test --mail-from a@mill.test --mail-rcpt b@mill.test -F =hello -F '=@text;encoder=base64'
    pop3://{pop3}/1 pop3://{pop3}/ -u miller:flour
    'imap://{imap}/INBOX;UID=1' imap://{imap}/ -u miller:flour
    dict://{greeting}/d:mill gopher://{greeting}/1mill
"""


def run(executable: Path, folder: Path) -> None:
    (folder / "text").write_bytes(TEXT)
    with ExitStack() as stack:
        protocols = servers.http, servers.ftp, servers.smtp, servers.pop3, servers.imap, servers.greeting
        names = {protocol.__name__: stack.enter_context(serving(protocol)) for protocol in protocols}
        names |= {"closed": stack.enter_context(reserved_address()), "port": names["http"].partition(":")[2]}
        for transfer in _TRANSFERS.strip().splitlines():
            arguments = (each.format(folder=folder, loopback=LOOPBACK, **names) for each in shlex.split(transfer))
            # Neither the environment nor a .curlrc may name a proxy.
            run_tool("env", "-i", executable, "--disable", "--max-time", "60", *arguments, folder=folder)
