// A company's proxy on loopback, which wants the user `me` with the password `p@ss`. It ends TLS with the certificate and
// the key in its arguments, and takes the name pPORT.corp.test to that port on loopback. It reaches nothing else.

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { TLSSocket } from "node:tls";

const [cert, key] = process.argv.slice(2).map((file) => readFileSync(file));
const server = createServer((request, response) => {
  console.error(`asked for ${request.url}`);
  response.writeHead(403).end();
});

server.on("connect", (request, socket) => {
  console.error(`asked for ${request.url}`);
  socket.on("error", () => {});
  const port = /^p(\d+)\.corp\.test:443$/.exec(request.url)?.[1];
  if (!port || request.headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss")}`) {
    return socket.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
  }
  socket.write("HTTP/1.1 200 OK\r\n\r\n");
  const [outer, inner] = [new TLSSocket(socket, { isServer: true, cert, key }), connect(Number(port), "127.0.0.1")];
  outer.on("error", () => inner.destroy());
  inner.on("error", () => outer.destroy());
  return outer.pipe(inner).pipe(outer);
});

// The harness waits for these words.
server.listen(0, "127.0.0.1", () => console.error(`Serving MCP at http://127.0.0.1:${server.address().port}/mcp`));
