"""A relay in front of a test's own ZooKeeper, which can lose a reply."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, zookeeper):
        self.port = zookeeper.port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.links = []
        self.marker = None
        self.lost = threading.Event()
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for link in self.links:
            self.close(link)
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def lose_reply_to(self, marker):
        """The next request that holds these bytes is delivered, and the link breaks in place of its reply."""
        self.lost.clear()
        self.marker = marker

    @staticmethod
    def close(link):
        for end in link:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def accept(self):
        with contextlib.suppress(OSError):
            while client := self.listener.accept()[0]:
                link = (client, socket.create_connection(("127.0.0.1", self.port)))
                self.links.append(link)
                doomed = []
                for pump in (self.pass_requests, self.pass_replies):
                    threading.Thread(target=pump, args=(link, doomed), daemon=True).start()

    def frames(self, link, source):
        """Each has a length, and then the number that pairs a reply with its request."""
        with contextlib.suppress(OSError), source.makefile("rb") as stream:
            while length := stream.read(4):
                yield length + stream.read(int.from_bytes(length))
        self.close(link)

    def pass_requests(self, link, doomed):
        for frame in self.frames(link, link[0]):
            if self.marker and self.marker in frame:
                self.marker = None
                doomed.append(frame[4:8])
            with contextlib.suppress(OSError):
                link[1].sendall(frame)

    def pass_replies(self, link, doomed):
        for frame in self.frames(link, link[1]):
            if frame[4:8] in doomed:
                self.close(link)
                self.lost.set()
                return
            with contextlib.suppress(OSError):
                link[0].sendall(frame)
