package org.example.stacks;

public final class CalendarHandler implements Handler {
    @Override
    public String get(Database db) {
        return db.json("SELECT id, label FROM programmes ORDER BY created_at DESC");
    }
}
