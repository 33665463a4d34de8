package org.example.stacks;

public final class BillingHandler implements Handler {
    @Override
    public String get(Database db) {
        return db.json("SELECT id, label FROM charges ORDER BY created_at DESC");
    }
}
