import L from "leaflet";

export function drawRoute(element, points) {
  const map = L.map(element);
  L.polyline(points).addTo(map);
  return map;
}
