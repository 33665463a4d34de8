package org.example.stacks;

public final class MemberHandler implements Handler {
    @Override
    public String get(Database db) {
        return db.json("SELECT id, label FROM members ORDER BY created_at DESC");
    }
}
