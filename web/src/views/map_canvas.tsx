import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { useWidth } from "../parts/width";
import { go, link } from "../router";
import { type Palette, usePalette } from "../theme";
import { type Layout, layOut, type MapNode, type Zone } from "./map_layout";

// Below this, scrolling is better than GPUs too small to touch.
const PHONE_WIDTH = 600;

/** Gives a CSS variable. */
export type Paint = (node: MapNode, gpu: number) => string;

interface Spot {
  plot: number;
  gpu: number;
}

function draw(
  canvas: HTMLCanvasElement,
  width: number,
  layout: Layout,
  paint: Paint,
  palette: Palette,
): void {
  const { pitch, height, plots, labels } = layout;
  const scale = Math.min(devicePixelRatio, 16_000 / height);
  [canvas.width, canvas.height] = [width * scale, height * scale];
  const pen = canvas.getContext("2d");
  if (!pen) return;
  pen.scale(scale, scale);
  const size = pitch - (pitch >= 14 ? 2 : pitch >= 4 ? 1 : 0);
  let colour = "";
  for (const { node, x, y } of plots) {
    for (let gpu = 0; gpu < node.queue.length; gpu++) {
      const next = paint(node, gpu);
      if (next !== colour) pen.fillStyle = palette((colour = next));
      if (pitch < 10) {
        // Where there are no gaps, a run of one colour is one rectangle.
        const first = gpu;
        while (size === pitch && gpu + 1 < node.queue.length && paint(node, gpu + 1) === next) gpu++;
        pen.fillRect(x + first * pitch, y, (gpu - first) * pitch + size, size);
      } else {
        pen.beginPath();
        pen.roundRect(x + gpu * pitch, y, size, size, pitch / 8);
        pen.fill();
      }
    }
  }
  for (const { text, x, y, width: most, isZone } of labels) {
    pen.font = `${isZone ? "600 13px" : "12px"} system-ui, sans-serif`;
    pen.fillStyle = palette(isZone ? "--text" : "--muted");
    pen.fillText(text, x, y + 14, most);
  }
}

function spotAt({ plots, pitch }: Layout, x: number, y: number): Spot | null {
  const plot = plots.findIndex(
    (each) => y >= each.y && y < each.y + pitch && x >= each.x && x < each.x + pitch * each.node.queue.length,
  );
  return plot < 0 ? null : { plot, gpu: Math.floor((x - (plots[plot]?.x ?? 0)) / pitch) };
}

/** Up and down go through the nodes. Sideways, it goes on into the next rack. */
function moved(layout: Layout, { plot, gpu }: Spot, key: string): Spot | null {
  const { plots, pitch } = layout;
  const from = plots[plot];
  const step = key === "ArrowDown" || key === "ArrowRight" ? 1 : -1;
  if (key === "ArrowDown" || key === "ArrowUp") {
    const to = plots[plot + step];
    return to ? { plot: plot + step, gpu: Math.min(gpu, to.node.queue.length - 1) } : null;
  }
  for (let pixels = pitch; from && pixels < 100; pixels += 2) {
    const spot = spotAt(layout, from.x + (gpu + 0.5) * pitch + step * pixels, from.y);
    if (spot) return spot;
  }
  return null;
}

export function MapCanvas({
  zones,
  paint,
  describe,
}: {
  zones: Zone[];
  paint: Paint;
  describe: (node: MapNode, gpu: number) => string;
}) {
  const box = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const width = useWidth(box);
  const palette = usePalette();
  const layout = useMemo(
    () =>
      width > 0 ? layOut(zones, width, width < PHONE_WIDTH ? 1000 : Math.max(innerHeight - 250, 480)) : null,
    [zones, width],
  );
  const [spot, setSpot] = useState<Spot | null>(null);
  useEffect(() => {
    if (canvas.current && layout) draw(canvas.current, width, layout, paint, palette);
  }, [width, layout, paint, palette]);

  const chosen = spot && layout?.plots[spot.plot];
  const open = (at: Spot | null) => {
    const node = at && layout?.plots[at.plot]?.node;
    if (node) go(link("nodes", node.name));
  };
  const pointed = (event: MouseEvent) => layout && spotAt(layout, event.offsetX, event.offsetY);
  const pressed = (event: KeyboardEvent) => {
    if (event.key === "Enter") open(spot);
    if (!event.key.startsWith("Arrow") || !layout) return;
    event.preventDefault();
    setSpot(spot ? (moved(layout, spot, event.key) ?? spot) : { plot: 0, gpu: 0 });
  };
  return (
    <>
      <div ref={box} class="map">
        <canvas
          ref={canvas}
          tabIndex={0}
          role="application"
          aria-label="Every GPU. The arrow keys move, and Enter opens the node."
          style={{ height: layout?.height }}
          onMouseMove={(event) => setSpot(pointed(event))}
          onMouseLeave={() => setSpot(null)}
          onClick={(event) => open(pointed(event))}
          onKeyDown={pressed}
        />
        {chosen && (
          <i
            style={{
              left: chosen.x + spot.gpu * layout.pitch - 1,
              top: chosen.y - 1,
              width: layout.pitch,
              height: layout.pitch,
            }}
          />
        )}
      </div>
      <p class="caption" aria-live="polite">
        {chosen ? (
          describe(chosen.node, spot.gpu)
        ) : (
          <span class="quiet">
            Each row is a node. Point at a GPU, or use the arrow keys; choose it to open its node.
          </span>
        )}
      </p>
    </>
  );
}
