include { PREPARE } from './workflows/prepare'
include { GENOTYPE } from './workflows/genotype'

workflow {
    excluded = file('samples/excluded.txt').readLines()
    reads = Channel.fromPath('samples/manifest.tsv')
        .splitCsv(header: true, sep: '\t')
        .filter { !(it.sample in excluded) }
        .map { [it.sample, file("${params.reads}/${it.sample}.fq.gz")] }
    GENOTYPE(PREPARE(reads))
}
