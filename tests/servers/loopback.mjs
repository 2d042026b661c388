// A preload for programs that listen on every interface: it binds them to loopback, and says where they listen.
import { Server } from "node:net";

Server.prototype.listen = function (port, ...rest) {
  const ready = rest.find((argument) => typeof argument === "function");
  if (process.env.SAY_ADDRESS) {
    this.once("listening", () => console.error(`Serving MCP at http://127.0.0.1:${this.address().port}/mcp`));
  }
  // The public `listen` binds only later if it is given a host, and some callers read `address()` at once.
  this._listen2("127.0.0.1", Number(port), 4, 511);
  if (ready) this.once("listening", ready);
  return this;
};
