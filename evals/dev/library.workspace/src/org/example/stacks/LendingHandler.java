package org.example.stacks;

public final class LendingHandler implements Handler {
    @Override
    public String get(Database db) {
        return db.json("SELECT id, label FROM loans ORDER BY created_at DESC");
    }
}
