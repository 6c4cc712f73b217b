"""Small servers on loopback ports, for nginx and curl to talk to."""

import gzip
import socket
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedRWPair
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

LOOPBACK = "127.0.0.1"
TEXT = b"The race carries water to the wheel.\n" * 40
Stream = BufferedRWPair
"""A connection. What is written to it is sent when it is flushed or closed."""


@contextmanager
def serving(converse: Callable[[Stream], None]) -> Iterator[str]:
    """Gives HOST:PORT of a server that holds this conversation with each client."""

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            with suppress(ConnectionError), self.request.makefile("rwb") as stream:
                converse(stream)

    with ThreadingTCPServer((LOOPBACK, 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"{LOOPBACK}:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextmanager
def reserved_address() -> Iterator[str]:
    """An address that refuses connections, until a server that sets SO_REUSEADDR listens there."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        yield f"{LOOPBACK}:{holder.getsockname()[1]}"


def send(stream: Stream, data: bytes) -> None:
    stream.write(data)
    stream.flush()


def chunked(body: bytes) -> bytes:
    chunks = [body[start : start + 700] for start in range(0, len(body), 700)]
    return b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in (*chunks, b""))


def http(stream: Stream) -> None:
    """The last part of the path chooses the kind of reply. It also acts as a proxy, with itself behind."""
    while request := stream.readline().split():
        method, target, version = request
        lines = iter(lambda: stream.readline().rstrip(), b"")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(b":") for line in lines)}
        if b"expect" in headers:
            send(stream, b"HTTP/1.1 100 Continue\r\n\r\n")
        stream.read(int(headers.get(b"content-length", 0)))
        while b"transfer-encoding" in headers and len(stream.read(int(stream.readline() or b"0", 16) + 2)) > 2:
            pass
        head, body = _http_reply(target.rpartition(b"/")[2].partition(b"?")[0], method, headers)
        send(stream, b"HTTP/1.1 %s\r\n\r\n%s" % (head, b"" if method == b"HEAD" else body))
        if head.startswith(b"101"):
            send(stream, stream.readline())
        if head.startswith(b"101") or (version == b"HTTP/1.0" and method != b"CONNECT"):
            return


def _http_reply(kind: bytes, method: bytes, headers: dict[bytes, bytes]) -> tuple[bytes, bytes]:
    head, body = b"200 OK", TEXT
    match kind:
        case _ if method == b"CONNECT":
            return head, b""
        case b"upgrade":
            return b"101 Switching Protocols\r\nUpgrade: echo\r\nConnection: upgrade", b""
        case b"chunked":
            return b"200 OK\r\nContent-Type: text/plain\r\nTransfer-Encoding: chunked", chunked(TEXT * 20)
        case b"large":
            body = TEXT * 200
        case b"gzip":
            head, body = b"200 OK\r\nContent-Encoding: gzip", gzip.compress(TEXT)
        case b"moved":
            head = b"307 Temporary Redirect\r\nLocation: plain\r\nRefresh: 1; url=http://inner.test/plain"
        case b"handed-over":
            head = b"200 OK\r\nX-Accel-Redirect: /index.html"
        case b"absent":
            head = b"404 Not Found"
        case b"late":
            time.sleep(0.6)
        case b"digest" if b"authorization" not in headers:
            head = b'401 Unauthorized\r\nWWW-Authenticate: Digest realm="mill", nonce="1", qop="auth"'
    usual = (
        b'Content-Type: text/plain; charset=utf-8\r\nServer: mill\r\nETag: "1"\r\nAccept-Ranges: bytes\r\n'
        b"Last-Modified: Wed, 01 Jan 2020 00:00:00 GMT\r\nCache-Control: max-age=60\r\nVary: Accept-Language\r\n"
        b"Set-Cookie: id=1; Path=/\r\nSet-Cookie: far=2; Domain=inner.test; Max-Age=60\r\nX-Secret: 1\r\n"
        b"Expires: Fri, 01 Jan 2100 00:00:00 GMT"
    )
    return b"%s\r\n%s\r\nContent-Length: %d" % (head, usual, len(body)), body


_CGI_REPLY = b"Status: 200 OK\r\nContent-Type: text/plain\r\n\r\n" + TEXT


def fastcgi(stream: Stream) -> None:
    end, stdin, stdout, stderr = 3, 5, 6, 7
    record = struct.Struct(">xBxxHBx")
    kind = length = None
    while (kind, length) != (stdin, 0):
        kind, length, padding = record.unpack(stream.read(record.size))
        stream.read(length + padding)
    for kind, data in ((stderr, b"a warning"), (stdout, _CGI_REPLY), (stdout, TEXT), (stdout, b""), (end, bytes(8))):
        stream.write(struct.pack(">BBHHxx", 1, kind, 1, len(data)) + data)


def scgi(stream: Stream) -> None:
    length = int(b"".join(iter(lambda: stream.read(1), b":")))
    _, body_length, *_ = stream.read(length + 1).split(b"\0")
    stream.read(int(body_length))
    stream.write(_CGI_REPLY)


def uwsgi(stream: Stream) -> None:
    stream.read(*struct.unpack("<xHx", stream.read(4)))
    stream.write(b"HTTP/1.1 200 OK\r\n" + _CGI_REPLY)


def _commands(stream: Stream, welcome: bytes) -> Iterator[list[bytes]]:
    """The words of each line that the client sends. What was written before is sent first."""
    send(stream, welcome + b"\r\n")
    while line := stream.readline():
        yield line.split()
        stream.flush()


def ftp(stream: Stream) -> None:
    replies = {
        b"USER": b"331 Password",
        b"PWD": b'257 "/"',
        b"SIZE": b"213 %d" % len(TEXT),
        b"MDTM": b"213 20200101000000",
        b"REST": b"350 Ready",
    }
    with socket.create_server((LOOPBACK, 0)) as passive:
        for verb, *_ in _commands(stream, b"220 Ready"):
            if verb == b"EPSV":
                stream.write(b"229 Passive (|||%d|)\r\n" % passive.getsockname()[1])
            elif verb in (b"RETR", b"LIST", b"STOR"):
                send(stream, b"150 Opening\r\n")
                with passive.accept()[0] as connection, connection.makefile("rwb") as data:
                    if verb == b"STOR":
                        data.read()
                    else:
                        data.write(TEXT)
                stream.write(b"226 Done\r\n")
            else:
                stream.write(replies.get(verb, b"230 Done" if verb == b"PASS" else b"200 Done") + b"\r\n")


def smtp(stream: Stream) -> None:
    replies = {b"EHLO": b"250-Hello\r\n250 AUTH PLAIN", b"QUIT": b"221 Bye"}
    for verb, *_ in _commands(stream, b"220 Ready"):
        if verb == b"AUTH":
            send(stream, b"334 \r\n")
            stream.readline()
            stream.write(b"235 Welcome\r\n")
            continue
        if verb == b"DATA":
            send(stream, b"354 Go on\r\n")
            while stream.readline() not in (b".\r\n", b""):
                pass
        stream.write(replies.get(verb, b"250 Done") + b"\r\n")


def pop3(stream: Stream) -> None:
    listings = {b"CAPA": b"USER\r\n.\r\n", b"LIST": b"1 6\r\n.\r\n", b"RETR": b"Mill\r\n.\r\n"}
    for verb, *_ in _commands(stream, b"+OK Ready"):
        stream.write(b"+OK\r\n" + listings.get(verb, b""))


def imap(stream: Stream) -> None:
    data = {b"UID": b"* 1 FETCH (BODY[] {4}\r\nMill)\r\n", b"LIST": b'* LIST () "/" INBOX\r\n'}
    for tag, verb, *_ in _commands(stream, b"* OK Ready"):
        stream.write(data.get(verb, b"") + tag + b" OK Done\r\n")


def greeting(stream: Stream) -> None:
    """For the protocols in which the server answers once, and hangs up."""
    while stream.readline().startswith((b"CLIENT", b"DEFINE")):
        pass
    stream.write(TEXT)
