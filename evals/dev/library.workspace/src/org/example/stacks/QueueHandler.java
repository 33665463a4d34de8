package org.example.stacks;

public final class QueueHandler implements Handler {
    @Override
    public String get(Database db) {
        return db.json("SELECT id, label FROM reservations ORDER BY created_at DESC");
    }
}
