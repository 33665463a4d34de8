"""Writes the long files of this workspace."""
from pathlib import Path


def write(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(lines) + "\n")


samples = [f"HV{2100 + 3 * i}" for i in range(86)]
foreign = {"HV2109": 0.12, "HV2271": 0.31, "HV2238": 0.087}
manifest = ["sample\tplate\ttissue"]
depth = ["sample\tdepth"]
contamination = ["sample\treads\tforeign"]
for i, sample in enumerate(samples):
    manifest.append(f"{sample}\tPL-{31 + i // 22}\t{'root' if i * i % 11 in (3, 5) else 'leaf'}")
    depth.append(f"{sample}\t{18 + i * 37 % 170 / 10:.1f}")
    reads = 4_000_000 + i * 731_737 % 5_000_000
    share = foreign.get(sample, (2 + i * 7 % 19) / 1000)
    contamination.append(f"{sample}\t{reads}\t{int(reads * share)}")
write("samples/manifest.tsv", manifest)
write("qc/depth.tsv", depth)
write("qc/contamination.tsv", contamination)

steps = ["TRIM_READS", "ALIGN_READS", "MARK_DUPLICATES", "MEASURE_DEPTH", "CALL_VARIANTS", "FILTER_VARIANTS"]
errors = {
    ("HV2148", "ALIGN_READS"): "warning: locale not supported, falling back to C",
    ("HV2199", "TRIM_READS"): "warning: no adapter detected for read1",
    ("HV2292", "CALL_VARIANTS"): "[mpileup] 1 samples in 1 input files\n"
    "[E::bgzf_read] marked.bam is truncated: no EOF marker",
    ("HV2325", "CALL_VARIANTS"): "note: no ploidy given, assuming all sites are diploid",
}
lines = []
for step in steps:
    for sample in samples:
        if sample in ("HV2109", "HV2271") or (sample, step) == ("HV2292", "FILTER_VARIANTS"):
            continue
        i = len(lines)
        folder = f"work/{(i + 1) * 2654435761 % 0xFFFFFF:06x}"
        state = "FAILED exit=1" if (sample, step) == ("HV2292", "CALL_VARIANTS") else "COMPLETED exit=0"
        lines.append(f"Mar-11 {1 + i // 60:02d}:{i % 60:02d}:{i * 17 % 60:02d} {step} ({sample}) {state} dir={folder}")
        if (sample, step) in errors:
            write(f"{folder}/stderr.txt", [errors[sample, step]])
write("logs/pipeline.log", lines)

lines = ["sending incremental file list"]
for i, sample in enumerate(samples):
    if sample in ("HV2109", "HV2271", "HV2292"):
        continue
    lines += [f"{sample}/", f"{sample}/depth.tsv", f"{sample}/kept.vcf"]
    if i == 19:
        lines.append(f'skipping non-regular file "{sample}/latest"')
    if i == 61:
        lines.append(f'rsync: write failed on "/vault/awn/{sample}/kept.vcf": Disk quota exceeded (122)')
lines.append("rsync error: some files were not transferred (see previous errors) (code 23)")
write("logs/archive.log", lines)
