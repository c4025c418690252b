// Where images come from: the index, by id, or an upload, which this tab alone holds.

import { ask } from "./api.js";
import { Raster } from "./raster.js";
import { Recent } from "./recent.js";

const frames = new Recent(400e6, (frame) => frame.raster.values.byteLength);
const uploads = new Map();

const isUpload = (image) => image.includes("-");

async function uploaded(image) {
  const [upload, number] = image.split("-");
  const held = uploads.get(upload)?.[number];
  if (!held) throw new Error("Uploads are not kept. Open the file again to search with it.");
  return JSON.parse(await held.text());
}

/** Hold an upload's frames, each a Blob of JSON, and return the image in the middle. */
export function hold(blobs) {
  const upload = `u${Date.now().toString(36)}`;
  uploads.set(upload, blobs);
  if (uploads.size > 3) uploads.delete(uploads.keys().next().value);
  return `${upload}-${blobs.length >> 1}`;
}

/** What is known of an image, with its `raster`. */
export function frameOf(image) {
  return frames.get(image, async () => {
    const frame = await (isUpload(image)
      ? uploaded(image)
      : ask(`images/${encodeURIComponent(image)}/pixels`));
    const { pixels, valid, ...facts } = frame;
    return { ...facts, raster: Raster.of(frame) };
  });
}

/** The images of the same series, in order. */
export async function seriesWith(image) {
  if (!isUpload(image)) return (await ask(`images/${encodeURIComponent(image)}/series`)).map(String);
  const [upload] = image.split("-");
  return (uploads.get(upload) ?? []).map((_, number) => `${upload}-${number}`);
}

/** An image and box as the API takes them. The server keeps no upload, so its pixels travel along. */
export async function exampleOf({ image, box }) {
  return { image: isUpload(image) ? await uploaded(image) : Number(image), region: box };
}
