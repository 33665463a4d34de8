//! Totals, subtotals and footers, which must not be counted as data, and data that looks like them.

use crate::kit::query_file;

/// Checks the sum of `x`, and that the note is there. An empty one stands for no note at all.
async fn assert_sums(cases: &[(&str, &str, &str)]) {
    let mut wrong = Vec::new();
    for (file, sum, note) in cases {
        let seen = query_file("t.csv", file, "SELECT sum(x) FROM t").await;
        let has_note = if note.is_empty() { !seen.contains("Note") } else { seen.contains(note) };
        if !seen.contains(&format!("\n{sum}\n")) || !has_note {
            wrong.push(format!("{file}\nshould give {sum} and {note:?}, but gave\n{seen}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[tokio::test]
async fn a_row_that_adds_up_the_others_is_a_total_whatever_its_label() {
    assert_sums(&[
        ("日期,摘要,x,备注\n2026-01-01,a,10,\n2026-01-02,b,20,\n2026-01-03,c,30,\n\n人民币合计,,\"60.00\",\n", "60", "line 6 (人民币合计 60.00) is a total"),
        ("a,x\np,10\nq,20\nr,30\nИтого,60\n", "60", "line 5 (Итого 60) is a total"),
        ("a,x\np,12.5\nq,7.25\nYhteensä,19.75\n", "19.75", "is a total"),
        ("a,x\np,10\nq,20\n,30\n", "30", "is a total"),
        ("id,a,x\n1,p,10\n2,q,20\nAll,,30\n", "30", "is a total"),
        ("x,a\n10,p\n20,q\n30,r\n60,Alle\n", "60", "is a total"),
        ("x\n10\n20\n30\n60\n", "60", "is a total"),
        ("a;x\np;1.000,50\nq;2,25\nr;-1,00\nSaldo;1.001,75\n", "1001.75", "is a total"),
        ("a,x,price\np,1,2.5\nq,2,3.5\nr,4,6\nAlles,7,4\n", "7", "is a total"),
        ("a,x\np,10.33\nq,10.33\nr,10.33\nNet total,31.00\n", "30.99", "is a total"),
        ("a,x,y\nAll sites,61,7\np,10,1\nq,20,2\nr,31,4\n", "61", "line 2 (All sites 61 7) is a total"),
    ])
    .await;
}

#[tokio::test]
async fn subtotals_and_footers_are_left_out_too() {
    assert_sums(&[
        ("g,a,x\nE,p,1\nE,q,4\nOst,,5\nW,r,3\nW,s,9\nWest,,12\nAlle,,17\n", "17", "are totals"),
        ("g,a,x\nE,p,7\nOst,,7\nW,r,3\nW,s,9\nWest,,12\n", "19", "are totals"),
        ("g,a,x\nE,p,10\n,q,10\nE total,,20\nW,r,3\n,s,4\nW total,,7\n", "27", "are totals"),
        ("a,x\np,10\nq,25\nr,40\nTotal,75\nAverage,25\n", "75", "line 6 (Average 25) is not a row"),
        (
            "d,a,x\n2026-01-01,p,5\n2026-01-02,q,9\n\nClosing balance,,1400\nPrinted by Ann\n",
            "14",
            "are not rows",
        ),
        ("d,a,x\n2026-01-01,p,5\nPage 2\n2026-01-02,q,9\n", "14", "line 3 (Page 2) is not a row"),
        ("a,x\nN,100\nS,250\nE,75\nHome,425\nUK,30\nFR,45\nAbroad,75\nWorld,500\n", "500", "are totals"),
        ("a,b,x\np,m,12.5\nq,m,7.25\nr,m,19.75\n\nAlles,,39.5\n", "39.5", "line 6 (Alles 39.5) is a total"),
        ("what,,sum\nOpening,,100\nCredits,,50\nDebits,,-20\n\nd,a,x,balance\n2026-01-01,p,50,150\n2026-01-02,q,-20,130\n", "30", "but in t_2"),
        ("a,x\np,5\nq,9\nTotal,900\n", "14", "is a total"),
    ])
    .await;
}

#[tokio::test]
async fn data_that_adds_up_by_chance_is_kept() {
    assert_sums(&[
        ("a,x\np,10\nq,20\nr,30\n", "60", "line 4 (r 30) may be a total, but is kept"),
        ("a,x\np,10\nq,20\nr,30\ns,5\n", "65", ""),
        ("id,a,x\n1,p,10\n2,q,20\n3,r,30\n", "60", ""),
        ("d,x\n2026-01-01,10\n2026-01-02,20\n2026-01-03,30\n2026-01-04,60\n", "120", "but is kept"),
        ("a,x,price\np,1,2.5\nq,1,9\nr,1,4\ns,3,7\n", "6", "but is kept"),
        ("a,x\np,5\nq,5\n", "10", ""),
        ("a,x\np,1\nq,1\nr,2\ns,1\nt,2\nu,3\nv,1\n", "11", ""),
        ("a,x\np,0\nq,0\nr,0\n", "0", ""),
        ("a,x,memo\np,10,m\nq,20,n\nr,30,\ns,1,\n", "61", ""),
        ("g,a,x\nE,p,10\n,q,10\n,r,3\nW,s,4\n", "27", ""),
        ("a,x\np,5\nq,9\nTotal Wine,3\n", "17", "but is kept"),
        ("d,a,x\n2026-01-01,p,5\n2026-01-02,q,9\n,pending,3\n", "17", ""),
        ("id,a,x\n1,p,5\n2,q,9\n3,,\n", "14", ""),
    ])
    .await;
}

#[tokio::test]
async fn a_date_or_a_serial_number_does_not_save_a_clear_total() {
    assert_sums(&[
        ("d,a,x\n2026-01-01,p,12.5\n2026-01-02,q,7.31\n2026-01-03,r,100\n2026-01-31,Итого,119.81\n", "119.81", "is a total"),
        ("no,a,x\n1,p,12.5\n2,q,7.31\n3,r,100\n4,Итого,119.81\n", "119.81", "is a total"),
        ("d,a,x\n2026-01-01,p,10.5\n2026-01-01,q,20.25\n2026-01-01,Итого,30.75\n2026-01-02,p,2\n2026-01-02,Итого,2\n2026-01-03,p,1\n2026-01-03,q,3\n2026-01-03,Итого,4\n", "36.75", "are totals"),
        ("a,x\np,1200\nq,2500\nAlle,3700\n", "3700", "is a total"),
        ("a,x,y,z\np,10,20,30\nq,20,20,60\nUkupno,30,40,90\n", "30", "is a total"),
        ("a,x\np,10.25\n人民币合计,10.25\n", "10.25", "is a total"),
        ("d,a,x\n2026-01-01,CNY,10\n2026-01-02,USD,7\n2026-01-03,CNY,4\n收入合计,CNY,14\n支出合计,USD,7\n", "21", "left out"),
        ("d,a,x\n2026-01-01,p,10.5\n2026-01-02,q,20.25\n,Carried,30.75\n,Brought,30.75\n2026-01-03,r,4\n2026-01-04,s,5\n,Alle,39.75\n", "39.75", "are totals"),
        ("a,x\np,5\nq,9\nTotal,900\n", "14", "do not add up to line 4 (Total 900)"),
    ])
    .await;
}

#[tokio::test]
async fn a_rounded_total_is_never_counted_in_silence() {
    assert_sums(&[
        ("a,x\np,10.25\nq,20.5\nr,30.5\nAlle,61\n", "61.25", "line 5 (Alle 61) is a total"),
        ("a;x\np;1,125\nq;2,25\nr;4,5\nИтого;7,9\n", "7.875", "is a total"),
        ("a,x,y\np,33.25,1\nq,33.25,4\nr,33.25,2\nAlle,100,7\n", "99.75", "is a total"),
        ("a,x\np,9.75\nq,20.5\nr,30\n", "60.25", "but is kept"),
        ("a,x\np,33\nq,33\nr,33\nAlle,100\n", "199", "but is kept"),
        ("a,x\np,1\nq,2\nr,4\ns,8\nt,16\nu,32\nv,64\n", "127", "but is kept"),
        (
            "d,x\n2026-01-01,10.25\n2026-01-02,20.5\n2026-01-03,30.5\n2026-01-04,61\n",
            "122.25",
            "but is kept",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_last_row_named_total_that_is_too_small_to_be_one_is_data() {
    assert_sums(&[
        ("a,x\nShell,20\nBP,35\nTotal,41\n", "96", "line 4 (Total 41) may be a total, but is kept"),
        ("a,b,x,y\nShell,UK,380,9\nEni,IT,130,3\nTotal,FR,218,10\n", "728", "but is kept"),
        ("a,b,x\nShell,UK,20\nEni,IT,35\nTotal,,41\n", "55", "is a total"),
        ("a,x\np,20\nq,35\n\nTotal,41\n", "55", "is a total"),
        ("a,x\np,20\nq,35\n合计,41\n", "55", "is a total"),
    ])
    .await;
}

#[tokio::test]
async fn a_pivot_table_has_its_subtotals_above_their_rows() {
    assert_sums(&[
        ("a,x\nEast,350\np,100\nq,250\nWest,400\nr,400\nGrand Total,750\n", "750", "line 2 (East 350), line 5 (West 400), line 7"),
        ("a,x\nEast,351\nOslo,101\np,100\nq,1\nBern,250\nr,250\nWest,7\nLima,7\ns,3\nt,4\nИтог,358\n", "358", "are totals"),
        ("a,x,price\np,2,1.5\nq,1,9\nr,1,4\ns,2,7\nt,1,3\nu,1,8\nv,4,2\n", "12", ""),
    ])
    .await;
}

#[tokio::test]
async fn a_payment_is_not_dropped_for_its_payee_or_its_order_number() {
    assert_sums(&[
        ("d,a,x,order,ref\n2026-01-03,p,10,4200001234202601031234567890,123\n2026-01-02,q,20,4200001234202601031234567891,/\n2026-01-01,合计便利店,35,4200001234202601031234567892,A1\n", "65", ""),
        ("d,a,x\n2026-01-01,fee,100\n2026-01-02,fee,100\n2026-01-03,Lump sum,200\n2026-01-04,fee,100\n", "500", ""),
        ("a,d,x\nShell,2026-01-01,20\nAldi,2026-01-02,35\nTotal,2026-01-03,41\n", "96", "but is kept"),
        ("d,a,x,balance\n2026-01-01,p,10,110\n2026-01-02,q,5,115\nPending,r,8,\n", "23", "`d` is text"),
        ("sku,a,x,memo\nA-1,p,10,u\nA-2,q,15,v\nMISC,r,8,\n", "33", ""),
        ("d,a,x\n2026-01-01,p,9.99\n2026-01-02,p,9.99\n2026-01-03,p,19.98\n2026-01-04,p,9.99\n2026-01-05,p,9.99\n2026-01-06,p,19.98\n", "79.92", "but is kept"),
        ("d,x,tax,net\n2026-01-01,9.99,1.11,8.88\n2026-01-02,9.99,1.11,8.88\n2026-01-03,19.98,2.22,17.76\n", "39.96", "but is kept"),
        ("d,a,x\n2026-01-01,p,19.98\n2026-01-01,q,9.99\n2026-01-02,r,29.97\n2026-01-02,r,29.97\n", "89.91", "but is kept"),
        ("a,x\np,25\nq,-15\nr,15\np,25\n", "50", "but is kept"),
        ("a,x\np,5\nq,10\nr,15\n", "30", "but is kept"),
    ])
    .await;
}

#[tokio::test]
async fn a_column_that_stayed_text_gives_no_sum() {
    for file in ["a;x\np;1.234\n", "a,x\np,1\nq,2\nr,about 3\n", "a,x\np,$1\nq,€2\n", "a,x\np,~1\n"]
    {
        let seen = query_file("t.csv", file, "SELECT avg(x) FROM t").await;
        assert!(seen.contains("avg() met the text"), "{file}: {seen}");
    }
}
