//! Wasmtime, narrowed to what plugins use.

use home::create_private_dir;
use model::{Allocator, Settings};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use wasmtime::{Cache, CacheConfig, Config, Enabled, Engine, PoolingAllocationConfig};

/// How long a guest runs before it yields to other tasks.
const TICK: Duration = Duration::from_millis(5);
const WASM_STACK: usize = 2 << 20;
/// The stack that is added for the host's imports, which run on the guest's stack.
const HOST_STACK: usize = 2 << 20;
/// The most core instances in one component. Python with native extensions has some dozens.
pub const MAX_CORE_INSTANCES: u32 = 200;
pub const MAX_MEMORIES: u32 = 4;
pub const MAX_TABLES: u32 = 16;
pub const MAX_TABLE_ELEMENTS: usize = 100_000;
/// How much of a freed memory is zeroed in place. Up to this size, that costs less than returning it to the kernel.
const KEEP_RESIDENT: usize = 1 << 20;

pub fn start(settings: &Settings, cache: &Path) -> Result<Engine> {
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(WASM_STACK).async_stack_size(WASM_STACK + HOST_STACK);
    // With concurrency support on, Wasmtime would panic when a tool's call makes a call to an adapter.
    config.concurrency_support(false);
    match compile_cache(cache) {
        Ok(cache) => _ = config.cache(Some(cache)),
        Err(cause) => tracing::warn!("Plugins are compiled anew at each start: {cause:#}"),
    }
    let pooled = || Engine::new(config.clone().allocation_strategy(pool(settings)));
    let engine = match settings.sandbox.allocator {
        Allocator::Pooling => pooled()?,
        Allocator::OnDemand => on_demand(&config)?,
        Allocator::Auto => pooled().or_else(|cause| {
            tracing::info!("Sandboxes are allocated on demand, which is slower, since the pool does not fit: {cause}");
            on_demand(&config)
        })?,
    };
    // The epoch ticks on a thread of its own, since spinning guests would starve a task.
    let weak = engine.weak();
    std::thread::Builder::new().name("epochs".to_owned()).spawn(move || {
        while weak.upgrade().inspect(Engine::increment_epoch).is_some() {
            std::thread::sleep(TICK);
        }
    })?;
    Ok(engine)
}

/// Sizes the pooling allocator. Each total is the most that one sandbox may use times the most sandboxes, so that an
/// admitted call always finds room.
fn pool(settings: &Settings) -> PoolingAllocationConfig {
    // A call holds a tool and an adapter. The rest are for describing plugins.
    let sandboxes = u32::try_from(settings.sandbox.concurrency.get()).unwrap_or(u32::MAX).min(1 << 20) * 2 + 8;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(sandboxes).total_stacks(sandboxes).total_gc_heaps(sandboxes);
    pool.max_core_instances_per_component(MAX_CORE_INSTANCES).total_core_instances(MAX_CORE_INSTANCES * sandboxes);
    pool.max_memories_per_component(MAX_MEMORIES).total_memories((MAX_MEMORIES + 1) * sandboxes);
    pool.max_tables_per_component(MAX_TABLES).total_tables(MAX_TABLES * sandboxes);
    pool.max_memories_per_module(MAX_MEMORIES).max_tables_per_module(4).table_elements(MAX_TABLE_ELEMENTS);
    pool.max_component_instance_size(10 << 20).max_core_instance_size(10 << 20);
    pool.linear_memory_keep_resident(KEEP_RESIDENT).table_keep_resident(64 << 10).pagemap_scan(Enabled::Auto);
    pool
}

/// An engine for a process with little address space. Each memory reserves only what it uses, and moves as it grows.
fn on_demand(config: &Config) -> wasmtime::Result<Engine> {
    let mut config = config.clone();
    config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
    Engine::new(&config)
}

/// Opens the compile cache, in a folder that only this user can write to. It holds native code, so whoever can write to
/// it can run code in the host.
fn compile_cache(folder: &Path) -> Result<Cache> {
    let compiled = folder.join("compiled");
    create_private_dir(&compiled)?;
    for folder in [folder, &compiled] {
        let facts = folder.metadata()?;
        let is_private = facts.uid() == rustix::process::geteuid().as_raw() && facts.mode() & 0o022 == 0;
        ensure!(is_private, "others can write to {}. Make it yours alone, or set MORTISE_CACHE_DIR", folder.display());
    }
    let mut config = CacheConfig::new();
    // Turns off recompression, on which the cache's worker would spend seconds for each file that is read often.
    config.with_directory(compiled).with_optimized_compression_usage_counter_threshold(u64::MAX);
    config.with_files_total_size_soft_limit(2 << 30);
    Ok(Cache::new(config)?)
}
