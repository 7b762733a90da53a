// Draws the truth and the guesses over the world's outlines, with no network.
// These are classic scripts, because browsers refuse modules on file:// pages.
"use strict";

const drawMap = (() => {
  const FEWEST_DEGREES = 6; // Closer in, the outlines show nothing to find one's way by.
  const MARGIN_PIXELS = 24;
  const SHAPES = {
    truth: { corners: 10, radius: 11, fill: "#f0e442" },
    worker: { corners: 24, radius: 8, fill: "#0072b2" },
    consensus: { corners: 4, radius: 7, fill: "white" },
    machine: { corners: 4, radius: 10, fill: "#b84f00", turn: 0.5 },
  };

  const land = new Path2D();
  for (const country of COUNTRIES.features) {
    for (const ring of country.geometry.coordinates.flat()) {
      land.moveTo(...ring[0]);
      for (const [lon, lat] of ring) land.lineTo(lon, lat);
    }
  }

  function drawMark(context, x, y, { kind, label }) {
    const { corners, radius, fill, turn = 0 } = SHAPES[kind];
    context.beginPath();
    for (let corner = 0; corner < corners; corner++) {
      const angle = (2 * Math.PI * (corner + turn)) / corners;
      const reach = kind === "truth" && corner % 2 ? 0.45 * radius : radius;
      context.lineTo(x + reach * Math.sin(angle), y - reach * Math.cos(angle));
    }
    context.closePath();
    context.fillStyle = fill;
    context.fill();
    context.stroke();
    context.fillStyle = "white";
    context.fillText(label ?? "", x, y + 0.5);
  }

  // `truth` and `guesses` have lat and lon; a guess also has a kind, and perhaps a label.
  return function drawMap(canvas, truth, guesses) {
    // Each guess is drawn on the truth's side of the date line.
    const nearTruth = (lon) => truth.lon + ((lon - truth.lon + 540) % 360) - 180;
    const marks = [...guesses, { ...truth, kind: "truth" }].map((mark) => ({
      ...mark,
      lon: nearTruth(mark.lon),
    }));
    const [[south, north], [west, east]] = ["lat", "lon"].map((axis) => {
      const values = marks.map((mark) => mark[axis]);
      return [Math.min(...values), Math.max(...values)];
    });
    const [lat, lon] = [(south + north) / 2, (west + east) / 2];
    const { clientWidth: width, clientHeight: height } = canvas;
    const narrowing = Math.max(Math.cos((lat * Math.PI) / 180), 0.3);
    const yScale = Math.min(
      (height - 2 * MARGIN_PIXELS) / Math.max(north - south, FEWEST_DEGREES),
      (width - 2 * MARGIN_PIXELS) / (narrowing * (east - west)),
    );
    const xScale = yScale * narrowing;
    const place = (mark) => [
      width / 2 + (mark.lon - lon) * xScale,
      height / 2 - (mark.lat - lat) * yScale,
    ];

    const sharpness = Math.max(devicePixelRatio, 2);
    [canvas.width, canvas.height] = [width * sharpness, height * sharpness];
    const context = canvas.getContext("2d");
    context.scale(sharpness, sharpness);
    context.fillStyle = "#dfeaf2";
    context.fillRect(0, 0, width, height);
    for (const shift of [-360, 0, 360]) {
      const [x, y] = place({ lat: 0, lon: shift });
      if (x + 180 * xScale < 0 || x - 180 * xScale > width) continue;
      context.save();
      context.transform(xScale, 0, 0, -yScale, x, y);
      Object.assign(context, { fillStyle: "#fbfaf6", strokeStyle: "#98a2ab" });
      context.lineWidth = 0.5 / yScale;
      context.fill(land);
      context.stroke(land);
      context.restore();
    }

    context.strokeStyle = "#56606b";
    context.beginPath();
    for (const mark of marks) {
      context.moveTo(...place(marks.at(-1)));
      context.lineTo(...place(mark));
    }
    context.stroke();
    Object.assign(context, { strokeStyle: "black", textAlign: "center", textBaseline: "middle" });
    context.font = "bold 10px sans-serif";
    for (const mark of marks) drawMark(context, ...place(mark), mark);
  };
})();
