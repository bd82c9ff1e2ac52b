// Runs Perfetto's engine, which is built to be a web worker, as a filter: its calls come on stdin,
// and its replies go to stdout. Usage: node engine.js ENGINE_DIRECTORY
/* eslint-env node */
'use strict';

const fs = require('fs');
const path = require('path');
const vm = require('vm');

const directory = process.argv[2];

// The engine asks for its WebAssembly by a blocking request, which is answered from the directory.
class FileRequest {
  open(method, name) {
    this.response = fs.readFileSync(path.join(directory, name));
  }

  send() {}
}

// What it prints is progress. A fault comes as a reply, or as an exception.
const quiet = {log() {}, warn() {}, error() {}};

const worker = vm.createContext({
  WorkerGlobalScope: {},
  XMLHttpRequest: FileRequest,
  location: {href: ''},
  console: quiet,
  Uint8Array,
  TextDecoder,
  crypto: require('crypto').webcrypto,
  performance,
  setTimeout,
});
worker.self = worker;
vm.runInContext(fs.readFileSync(path.join(directory, 'engine_bundle.js'), 'utf8'), worker);

// The engine finishes starting in a promise.
setImmediate(() => {
  const port = {postMessage: (reply) => process.stdout.write(reply)};
  worker.onmessage({data: port});
  port.onmessage({data: fs.readFileSync(0)});
});
