// The same [latitude, longitude], on the copy of the world that is nearest to the longitude `near`.
export function wrapped([lat, lon], near = 0) {
  if (Math.abs(lon - near) <= 180) return [lat, lon];
  const turns = Math.round((lon - near) / 360);
  return [lat, Number((lon - 360 * turns).toFixed(9))];
}
