// Draws the countries' outlines into tiles, which Leaflet then repeats around the world.

const LAND = "#f7f4ec";
const BORDER = "#9b93a6";

// Corners are in tile widths at zoom 0, where one tile holds the world.
function project(polygon) {
  const rings = polygon.map((ring) =>
    ring.map(([lon, lat]) => L.CRS.EPSG3857.latLngToPoint({ lat, lng: lon }, 0).divideBy(256)),
  );
  return { rings, bounds: L.bounds(rings[0]) };
}

function drawTile(context, size, shapes, { x, y, z }) {
  const scale = 2 ** z;
  // Outlines are cut a little outside the tile, where the cut does not show.
  const frame = L.bounds(
    [(x - 0.1) / scale, (y - 0.1) / scale],
    [(x + 1.1) / scale, (y + 1.1) / scale],
  );
  Object.assign(context, { fillStyle: LAND, strokeStyle: BORDER, lineWidth: size / 320 });
  for (const { rings } of shapes.filter(({ bounds }) => bounds.intersects(frame))) {
    for (const ring of rings) {
      const outline = new Path2D();
      for (const corner of L.PolyUtil.clipPolygon(ring, frame)) {
        outline.lineTo((corner.x * scale - x) * size, (corner.y * scale - y) * size);
      }
      outline.closePath();
      context.fill(outline);
      context.stroke(outline);
    }
  }
}

export function bordersLayer(countries, options) {
  const shapes = countries.features.flatMap(({ geometry }) => geometry.coordinates.map(project));
  const layer = L.gridLayer(options);
  layer.createTile = (coordinates) => {
    const size = 256 * Math.min(Math.ceil(devicePixelRatio), 2);
    const tile = Object.assign(document.createElement("canvas"), { width: size, height: size });
    drawTile(tile.getContext("2d"), size, shapes, coordinates);
    return tile;
  };
  return layer;
}
