import dayjs from "dayjs";

export function formatDeparture(time) {
  return dayjs(time).format("HH:mm");
}
