export function countPassengers(tickets) {
  return tickets.filter((ticket) => ticket.kind !== "vehicle").length;
}
