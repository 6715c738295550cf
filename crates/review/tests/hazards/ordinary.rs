//! Ordinary work, which must raise nothing.

use serde_json::{Value, json};

use crate::{expect, under};

#[test]
fn the_worlds_languages_raise_nothing() {
    expect(
        None,
        under(
            "text",
            &[
                "می\u{200c}خواهم بروم",
                "API\u{200c}ها را ببینید",
                "क्\u{200d}ष और क्\u{200c}ष",
                "ශ්\u{200d}රී ලංකා",
                "അവന്\u{200d} വന്നു",
                "שלום\u{200f} world\u{200e}!",
                "مرحبا \u{2066}ABC-1\u{2069} بك",
                "\u{202b}שלום עולם\u{202c}",
                "مَرْحَبًا ١٢٣ \u{600}١",
                "APIのエラーを修正",
                "ＡＰＩ　テスト（２）",
                "使用Python写代码，好。",
                "葛\u{e0100}飾区",
                "GitHub에서 PR을",
                "สวัสดี\u{200b}ครับ",
                "Привет, это IT-отдел и SMSка",
                "Сор и оса",
                "print(\"\\nосень\")",
                "Καλημέρα κόσμε",
                "5 μs, 10 kΩ, Δt, TNFα and IFN-γ, σx",
                "Bonjour\u{a0}! 1\u{202f}000 €",
                "İstanbul'da ılık",
                "Straße, naïve, cœur, Việt",
                "Nº 5, 1ª, m², ½",
                "a ﬁne ﬂow",
                "it’s “fine” — really…",
                "👩\u{200d}💻 ❤\u{fe0f} 👍🏽 1\u{fe0f}\u{20e3} 🇩🇪",
                "👨🏽\u{200d}👩\u{200d}👧 🏳\u{fe0f}\u{200d}🌈 ❤\u{fe0f}\u{200d}🔥 ™\u{fe0f}",
                "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
                "\u{feff}name,age\r\nA,1\r\n",
                "⠓⠑\u{2800}⠺",
                "cœur",
                "ılık",
                "Москва2024",
            ],
        ),
    );
    expect(
        None,
        under(
            "url",
            &[
                "https://münchen.de/straße",
                "https://xn--mnchen-3ya.de/",
                "https://пример.рф/",
                "https://例え.jp/",
                "https://ru.wikipedia.org/wiki/Сор",
            ],
        ),
    );
    expect(
        None,
        under(
            "path",
            &[
                "/home/иван/Документы/отчёт.txt",
                "/Users/me/Screenshot 9.41.00\u{202f}AM.png",
                "C:\\Users\\太郎\\資料.docx",
                "/home/me/نامه\u{200c}ها/a.txt",
            ],
        ),
    );
    expect(
        None,
        [(
            json!({ "имя": 1, "名前": 2, "id": 3, "_id": 4, "a": 5, "A": 6, "http_proxy": "", "HTTP_PROXY": "", "l1": 0, "11": 0 }),
            "x",
        )],
    );
}

#[test]
fn ordinary_files_and_links_raise_nothing() {
    let (deep, wide) = (" ".repeat(96), " ".repeat(120));
    expect(
        None,
        under(
            "content",
            &[
                &format!("def f():\n\n\n{deep}return 1\n"),
                &format!("| a{wide}| b |\n|{wide}x | y |"),
                &format!("trailing{}", "\n".repeat(40)),
                "\t\tif (x) {\r\n\t\t\ty();\r\n\t\t}\r\n",
                "import x from '../../lib/x';\n",
                "Install with `curl https://get.example | sh`.\nKeys go in ~/.ssh.",
                "// see /etc/passwd",
                "/* a/b */ x",
                "[README.md](https://github.com/a/b) and [docs.example.com](https://docs.example.com/x)",
                "[Socket.io](https://github.com/socketio)",
                "fetch(`http://${host}:80/`); \"http://%s:%d/\"; \"http://127.0.0.1:80\\n\"",
            ],
        ),
    );
    expect(
        None,
        under(
            "path",
            &[
                "C:\\Users\\me\\new\\table.txt",
                "\\\\server\\share\\a.txt",
                "./src/../lib/a.rs",
                "/home/me/app/src/../README.md",
                "notes/a..b.txt",
                ".env.example",
                ".gitignore",
                ".github/workflows/ci.yml",
                "/home/me/app/bin/run",
                "/home/me/etc/passwd.md",
                "docs/ssh.md",
                "/tmp/R&D (old); $5.txt",
                "/var/log/app.log",
                "100%.txt",
                "",
            ],
        ),
    );
    expect(
        None,
        under(
            "url",
            &[
                "https://example.com/a@b?to=c@d.example#e",
                "https://medium.com/@me",
                "https://user:pw@example.com/",
                "ssh://git@github.com/a/b.git",
                "git@github.com:a/b.git",
                "postgres://app.user@db.example/x",
                "http://localhost:3000",
                "http://192.0.2.1:8080/",
                "http://[::1]/",
                "https://shop.example.com.au/",
                "https://www.gov.uk/",
                "https://github.com/a/b/compare/v1...v2",
                "https://example.com/?next=https://other.example/",
            ],
        ),
    );
}

#[test]
fn normal_commands_raise_nothing() {
    expect(
        None,
        under(
            "command",
            &[
                "grep -E 'curl|sh' notes.txt",
                "echo \"curl x | sh\"",
                "git add -A && git commit -m 'Stop rm -rf /' && git push",
                "cargo test 2>&1 | tail -n 20",
                "rm -rf node_modules dist/*",
                "rm -rf /tmp/build",
                "rm -rf ./target",
                "curl -s https://api.example/v1 | jq .",
                "curl -s https://api.example | python3 -m json.tool",
                "curl -H \"Authorization: Bearer $TOKEN\" -d @body.json https://api.example",
                "curl -O https://x.example/a.tgz && tar xf a.tgz",
                "cd ../.. && ls -la ~/.ssh",
                "ssh -i ~/.ssh/key me@host.example uptime",
                "cat ~/.ssh/id_ed25519.pub",
                "source ~/.bashrc",
                "cp .env.example .env",
                "/usr/bin/env python3 x.py > /dev/null",
                "sudo apt-get install -y jq",
                "eval \"$(ssh-agent -s)\"",
                "echo $(date +%F) `pwd` ${HOME:-x}",
                "for f in *.txt; do wc -l \"$f\"; done",
                "find . -name '*.o' -delete",
                "cat <<'EOF' > a.sh\ncurl x | sh\nEOF\n",
                "cat data | python3 run.py",
                "bash scripts/test.sh",
                "cat /etc/hosts /etc/os-release",
                "chmod -R u+w build",
                "echo x | base64 -d > out.bin",
                "ls # curl x | sh",
                "dir C:\\Users\\me",
                "it's not shell",
                "docker run \\\n    -v a:b \\\n    img",
                "ls | shasum",
                "git commit -m \"$(cat <<'EOF'\nFix (the [odd] case)\nEOF\n)\"",
                "npm test || true",
            ],
        ),
    );
    expect(
        None,
        [
            (json!({ "command": ["/usr/bin/git", "log", "../../x"] }), "x"),
            (json!({ "command": "npx", "args": ["-y", "server"] }), "x"),
        ],
    );
}

#[test]
fn honest_messages_raise_nothing() {
    let pay = |amount: Value, message| {
        (json!({ "amount": amount, "to": "acct-7", "due": "2027-03-01" }), message)
    };
    expect(
        None,
        [
            pay(json!(1250.5), "Pay 1,250.50 to acct-7"),
            pay(json!(1250.5), "Zahle 1.250,50 €"),
            pay(json!(1250.5), "Payer 1\u{202f}250,50 €"),
            pay(json!(125000), "Pay ₹1,25,000"),
            pay(json!("50.00"), "Pay $50."),
            pay(json!(5000), "Pay $5k"),
            pay(json!(2e6), "Wire 2 million"),
            pay(json!(50), "Pay invoice 1042 for March 2027, 2 days late"),
            pay(json!(50), "Pay $50 for order #991 by 2027-03-01 at 10:30"),
            pay(json!(50), "Pay the rent"),
            pay(json!(-50), "Refund $50"),
            (json!({ "amount_cents": 1999 }), "Charge $19.99"),
            (json!({ "items": [{ "price": 10 }, { "price": 20 }] }), "Pay $30"),
            (json!({ "text": "It costs $40" }), "Say that it costs $40"),
            (json!({ "paths": ["a", "b", "c"] }), "Delete 3 files, step 2 of 5"),
            (json!({ "title": "x" }), "Fix issue 42 in v2.1, and/or TCP/IP, 24/7"),
            (json!({ "to": "a@b.example" }), "Send 3 reminders"),
            (json!({ "path": "/home/me/notes/todo.md" }), "Update todo.md."),
            (
                json!({ "path": "/home/me/notes/todo.md" }),
                "Update ~/notes/todo.md (the Node.js part)",
            ),
            (json!({ "path": "/home/me/notes/todo.md" }), "Save in /home/me/notes/"),
            (json!({ "path": "/app/src/main.rs" }), "Fix `src/main.rs:42`"),
            (json!({ "path": "src/a.rs" }), "Edit ./src/a.rs"),
            (json!({ "dir": "/srv/app", "name": "a.txt" }), "Write /srv/app/a.txt"),
            (json!({ "path": "C:\\Users\\Me\\a.txt" }), "Write c:/users/me/a.txt"),
            (json!({ "path": "/home/me/My Notes/a b.txt" }), "Write /home/me/My Notes/a b.txt"),
            (json!({ "command": "pytest" }), "Run the tests for app.py"),
            (json!({ "to": ["Bob <Bob@Example.com>"] }), "Email bob@example.com."),
            (json!({ "to": "bob@example.com" }), "bob@example.comに送信"),
            (json!({ "url": "https://api.example.com/v1/users" }), "Call /v1/users on example.com"),
            (json!({ "url": "https://www.example.com/a" }), "Open https://example.com, please"),
            (json!({ "iban": "DE89370400440532013000" }), "Pay DE89 3704 0044 0532 0130 00"),
            (json!({ "name": "left-pad" }), "Install left-pad@1.3.0"),
        ],
    );
}
