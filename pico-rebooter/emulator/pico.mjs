// Runs a UF2 in rp2040js, in real time: node pico.mjs FILE
// Its USB serial port is stdin and stdout. Stderr gets `ready`, and `pin LEVEL MILLISECONDS` for GP16.

import { readFileSync } from "node:fs";
import process from "node:process";
import { setInterval } from "node:timers";
import { ConsoleLogger, GPIOPinState, LogLevel, Simulator, USBCDC } from "rp2040js";

const FLASH = 0x1000_0000;
const VECTOR_TABLE = FLASH + 0x100;
const PIN = 16;
const NANOS_PER_CYCLE = 8;
const SLICE_MILLIS = 10;

const { rp2040: chip, clock } = new Simulator();
chip.logger = new ConsoleLogger(LogLevel.Error);

const file = readFileSync(process.argv[2] ?? "rebooter.uf2");
for (let start = 0; start < file.length; start += 512) {
  const [address, length] = [file.readUInt32LE(start + 12), file.readUInt32LE(start + 16)];
  chip.flash.set(file.subarray(start + 32, start + 32 + length), address - FLASH);
}
// rp2040js comes without the boot ROM, so start where that and the second stage would lead.
chip.core.VTOR = VECTOR_TABLE;
chip.core.SP = chip.readUint32(VECTOR_TABLE);
chip.core.PC = chip.readUint32(VECTOR_TABLE + 4) & ~1;

let isHigh = false;
chip.gpio[PIN]?.addListener((state) => {
  if (isHigh !== (state === GPIOPinState.High || state === GPIOPinState.InputPullUp)) {
    isHigh = !isHigh;
    process.stderr.write(`pin ${isHigh ? "high" : "low"} ${Math.round(clock.nanos / 1e6)}\n`);
  }
});

const usb = new USBCDC(chip.usbCtrl);
/** @type {number[]} */
const fromHost = [];
usb.onSerialData = (/** @type {Uint8Array} */ bytes) => process.stdout.write(Uint8Array.from(bytes));
// The firmware offers its first buffer before USBCDC knows which endpoint to listen to.
const offerBuffer = chip.usbCtrl.onEndpointRead;
/** @type {Map<number, number>} */
const earlyOffers = new Map();
chip.usbCtrl.onEndpointRead = (/** @type {number} */ endpoint, /** @type {number} */ size) =>
  earlyOffers.set(endpoint, size);
usb.onDeviceConnected = () => {
  chip.usbCtrl.onEndpointRead = offerBuffer;
  earlyOffers.forEach((size, endpoint) => offerBuffer?.(endpoint, size));
  process.stderr.write("ready\n");
  process.stdin.on("data", (/** @type {Buffer} */ bytes) => fromHost.push(...bytes));
};
process.stdin.on("end", () => process.exit());

setInterval(() => {
  while (fromHost.length > 0 && !usb.txFIFO.full) {
    usb.sendSerialByte(fromHost.shift() ?? 0);
  }
  const until = clock.nanos + SLICE_MILLIS * 1e6;
  while (clock.nanos < until) {
    const asleep = () => Math.min(clock.nanosToNextAlarm || Infinity, until - clock.nanos);
    clock.tick(chip.core.waiting ? asleep() : chip.core.executeInstruction() * NANOS_PER_CYCLE);
  }
}, SLICE_MILLIS);
