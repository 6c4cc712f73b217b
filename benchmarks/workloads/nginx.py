"""One nginx process, as a file server and as a proxy, answering good requests and bad ones."""

import signal
import socket
import subprocess
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from benchmarks.inputs.c_programs import DRIVERS
from benchmarks.workloads import servers
from benchmarks.workloads.servers import TEXT, chunked, reserved_address, serving
from benchmarks.workspace import BenchmarkError

_PATIENCE_SECONDS = 60
_INCLUDES = b"""<!--# set var="gate" value="open $arg_a" --><!--# config timefmt="%Y" --><!--# echo var="date_local" -->
<!--# block name="spare" -->spare<!--# endblock --><!--# include virtual="/proxy/absent" stub="spare" -->
<!--# if expr="$gate = shut" -->shut<!--# elif expr="$gate" --><!--# echo var="gate" --><!--# else --><!--# endif -->
<!--# include virtual="/proxy/chunked" --><!--# include file="short.txt" --><!--# unknown -->
"""
_FILES = {
    "html/index.html": b"<p>Mill \xc0\xc1</p>" * 20,
    "html/missing.html": b"<p>Missing</p>",
    "html/page.html": _INCLUDES,
    # nginx can stall on an include that it waits for, if another is still under way.
    "html/wait.html": b'<!--# include virtual="/proxy/plain" set="kept" --><!--# echo var="kept" -->',
    "html/short.txt": TEXT,
    "html/long.txt": TEXT * 200,
    "html/folder/a b.txt": TEXT,
    "users": b"miller:{PLAIN}flour\nkeeper:{SHA}AAAA\nbaker:$apr1$salt$AAAA\n",
}
_PATHS = """
    / /?index=short /short.txt /long.txt /folder /folder/ /folder/../folder//a%20b.txt /absent /absent /../above
    /?address=10.0.0.5 /listing/ /listing/json/ /listing/xml/ /try/ /try/?file=short.txt /private/ /denied/ /read-only/
    /limited/short.txt /limited/short.txt /limited/short.txt?key=1 /slow/long.txt /recoded/index.html /tracked/short.txt
    /included/page.html?a=1 /mirrored/plain /proxy/plain /proxy/large /proxy/chunked /proxy/gzip /proxy/moved
    /proxy/handed-over /proxy/digest /streamed/large /streamed/chunked /cached/plain /cached/plain /cached/plain?fresh=1
    /cached/chunked /cached/chunked /stored/plain /stored/absent /balanced/?by=hashed /balanced/?by=consistent
    /balanced/?by=by_address /balanced/?by=by_chance /fastcgi/ /scgi/?a=1 /uwsgi/ /included/wait.html
"""
_BROWSER = (
    "Accept-Encoding: gzip",
    "User-Agent: Mozilla/5.0 (X11; rv:100.0) Gecko/20100101 Firefox/100.0",
    "Referer: http://old.weir.test/",
    "Cookie: id=7; uid=AAAAAAAAAAAAAAAAAAAAAA==",
    "X-Forwarded-For: 10.0.0.1",
    "X-Gate: " + "open " * 100,
)


def run(executable: Path, folder: Path) -> None:
    for name, contents in _FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    with ExitStack() as stack:
        addresses = {name: stack.enter_context(reserved_address()) for name in ("NGINX", "CLOSED")}
        for protocol in (servers.http, servers.fastcgi, servers.scgi, servers.uwsgi):
            addresses[protocol.__name__.upper()] = stack.enter_context(serving(protocol))
        configuration = (DRIVERS / "workload.nginx.conf").read_text()
        for name, address in addresses.items():
            configuration = configuration.replace(f"@{name}@", address)
        (folder / "nginx.conf").write_text(configuration)
        command = (executable, "-p", folder, "-c", "nginx.conf", "-e", "stderr")
        nginx = stack.enter_context(subprocess.Popen(command, cwd=folder))
        stack.callback(nginx.kill)
        # nginx writes this file once it listens.
        while not (folder / "nginx.pid").exists() and nginx.poll() is None:
            time.sleep(0.05)
        for request in _requests():
            if nginx.poll() is None:
                _exchange(addresses["NGINX"], request)
        for order in (signal.SIGUSR1, signal.SIGQUIT):
            time.sleep(0.2)
            nginx.send_signal(order)
        if status := nginx.wait(_PATIENCE_SECONDS):
            raise BenchmarkError(f"nginx exited {status}")


def _requests() -> Iterator[bytes]:
    for path in _PATHS.split():
        yield _request(f"GET {path}")
        yield _request(f"GET {path}", *_BROWSER)
        yield _request(f"HEAD {path}")
    for path in ("/long.txt", "/cached/plain"):
        for ranges in ("5-50", "0-9,100-199,-5", "9999999-"):
            yield _request(f"GET {path}", f"Range: bytes={ranges}")
        for condition in ("If-None-Match: *", 'If-Match: "0"', "If-Modified-Since: Wed, 01 Jan 2020 00:00:00 GMT"):
            yield _request(f"GET {path}", condition)
    for path in ("/", "/read-only/", "/proxy/plain", "/streamed/plain", "/mirrored/plain", "/fastcgi/", "/scgi/"):
        for body in (b"a=1", TEXT * 20):
            yield _request(f"POST {path}", f"Content-Length: {len(body)}", "Expect: 100-continue") + body
            yield _request(f"POST {path}", "Transfer-Encoding: chunked") + chunked(body)
    for user in (b"miller:flour", b"keeper:key", b"baker:bread", b"nobody:"):
        yield _request("GET /private/short.txt", f"Authorization: Basic {b64encode(user).decode()}")
    for host in ("upper.mill.test", "weir.test:80", "other.test", "bad..host"):
        yield _request("GET /long.txt", host=host)
    yield _request("GET /limited/", connection="keep-alive") * 5 + _request("GET http://mill.test/")
    yield _request("GET /streamed/upgrade", "Upgrade: echo", connection="upgrade") + b"hello\n"
    yield _request("GET /proxy/late")
    yield _request("GET /short.txt", connection="keep-alive")
    yield _request("POST /proxy/plain", "Content-Length: 9") + b"half"
    yield _request("POST /proxy/plain", "Content-Length: 999999") + TEXT
    yield _request("GET /" + "long" * 1000)
    yield from (b"GET /\r\n", b"GET / HTTP/1.0\r\nUser-Agent: Lynx\r\n\r\n", b"nonsense\r\n", b"GET / HTTP/1.1\r\nHo")


def _request(start: str, *headers: str, host: str = "mill.test", connection: str = "close") -> bytes:
    return "\r\n".join((f"{start} HTTP/1.1", f"Host: {host}", f"Connection: {connection}", *headers, "", "")).encode()


def _exchange(address: str, request: bytes) -> None:
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), _PATIENCE_SECONDS) as client, suppress(ConnectionError):
        client.sendall(request)
        while client.recv(1 << 16):
            pass
