//! Time and peak memory of the waste report as an account grows, and the time of a portfolio as it gains accounts.
//! `MORTISE_BIN` names the host, and the argument `waste` or `portfolio` picks one. Linux only.

use std::time::{Duration, Instant};

use mortise_tests::Home;
use mortise_tests::fakes::{Account, Platforms, VENDOR_ORIGINS};
use serde_json::json;

/// The unit of CPU time in `/proc`, on every common architecture.
const TICKS_PER_SECOND: f64 = 100.0;

const SIZES: [usize; 2] = [50_000, 500_000];
const ROUNDS: usize = 5;
/// How long the fakes take over each request of a portfolio.
const LATENCY: Duration = Duration::from_millis(200);

#[tokio::main]
async fn main() {
    let is_wanted = |name: &str| std::env::args().nth(1).is_none_or(|only| only == name);
    if is_wanted("waste") {
        waste().await;
    }
    if is_wanted("portfolio") {
        portfolio().await;
    }
}

/// One client, 25 and 100, on one origin, which is the slowest case.
async fn portfolio() {
    let accounts = Vec::from_iter((0..100).map(|index| Account::new(&(1_000_000_000 + index).to_string())));
    let (home, fakes) = (Home::new().await, Platforms::start(accounts.clone()));
    home.rewrite(&VENDOR_ORIGINS, fakes.url());
    for (index, account) in accounts.iter().enumerate() {
        let name = format!("client-{}-{index:02}", index / 25);
        home.connect_with(&["default", "meta", "--name", &name], &account.connection("meta")).await;
    }
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    // Each round has other dates, so that none finds its accounts in the cache. The first call compiles the plugins.
    let mut days_ago = 1..;
    let mut time = async |clients: &str, count: usize| {
        let day = accounts[0].days_ago(days_ago.next().unwrap());
        let (arguments, mut seconds) = (json!({ "client": clients, "from": day, "to": day }), [0.0; 2]);
        for (cache, seconds) in ["miss", "hit"].into_iter().zip(&mut seconds) {
            let start = Instant::now();
            let reply = client.call("get_portfolio", arguments.clone()).await.value();
            *seconds = start.elapsed().as_secs_f64();
            assert!(reply["cache"] == cache && reply["data"]["totals"][0]["accounts"] == count, "{reply}");
        }
        seconds
    };
    time("client-0-00", 1).await;
    fakes.delay_replies_by(LATENCY);
    println!("| accounts | not cached, s | cached, s |\n|---:|---:|---:|");
    for (clients, count) in [("client-0-00", 1), ("client-0", 25), ("client", 100)] {
        let mut runs = Vec::new();
        for _ in 0..ROUNDS {
            runs.push(time(clients, count).await);
        }
        let [miss, hit] = [0, 1].map(|column| median(runs.iter().map(|run| run[column])));
        println!("| {count} | {miss:.2} | {hit:.3} |");
    }
}

async fn waste() {
    let mut runs = SIZES.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (terms, runs) in SIZES.into_iter().zip(&mut runs) {
            runs.push(measure(terms).await);
        }
    }
    let [small, large] = runs.map(|runs| std::array::from_fn(|column| median(runs.iter().map(|run| run[column]))));
    println!("| search terms | wall time, s | host's CPU time, s | host's peak MiB | of which for this report |");
    println!("|---:|---:|---:|---:|---:|");
    for (terms, [wall, cpu, peak, own]) in SIZES.into_iter().zip([small, large]) {
        println!("| {terms} | {wall:.2} | {cpu:.2} | {peak:.0} | {own:.0} |");
    }
    let [wall, cpu, peak, own] = std::array::from_fn(|column| large[column] / small[column]);
    println!("| growth | {wall:.1} | {cpu:.1} | {peak:.1} | {own:.1} |");
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// One report on a new server, as the table's columns.
async fn measure(generated_terms: usize) -> [f64; 4] {
    let (small, large) = (Account::new("1111111111"), Account { generated_terms, ..Account::new("2222222222") });
    let (home, fakes) = (Home::new().await, Platforms::start([small.clone(), large.clone()]));
    home.rewrite(&VENDOR_ORIGINS, fakes.url());
    let keys = [home.key("default").await, home.tenant("large").await];
    home.connect("default", "google", &small.connection("google")).await;
    home.connect("large", "google", &large.connection("google")).await;
    let arguments = json!({ "platform": "google", "dateRange": "last_30_days" });

    // Compiling takes more memory than a report does, so another process fills the cache of compiled code.
    home.run(&["call", "get_search_term_waste", &arguments.to_string()]).await;
    home.run(&["cache", "clear"]).await;
    let server = home.serve().await;
    let waste = async |key: &str| server.client(key).call("get_search_term_waste", arguments.clone()).await.value();
    waste(&keys[0]).await;

    let (start, cpu_before, memory_before) = (Instant::now(), cpu_seconds(server.pid()), peak_mib(server.pid()));
    let report = waste(&keys[1]).await;
    let (wall, cpu, memory) =
        (start.elapsed().as_secs_f64(), cpu_seconds(server.pid()) - cpu_before, peak_mib(server.pid()));
    // The usual account has four terms of its own.
    assert_eq!(report["data"]["totals"]["terms"], generated_terms + 4);
    [wall, cpu, memory, memory - memory_before]
}

fn cpu_seconds(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let user_and_system = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}

fn peak_mib(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}
