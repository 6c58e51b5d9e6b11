// Every Node process that a test starts loads this first. V8 would spend a second of CPU on optimising the embedded
// database's WebAssembly, which a process that lives for a few requests never earns back.
require('node:v8').setFlagsFromString('--liftoff-only');
