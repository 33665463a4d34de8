process MEASURE_DEPTH {
    label 'light'

    input:
    tuple val(sample), path(bam)

    output:
    tuple val(sample), path("depth.tsv")

    script:
    """
    samtools coverage $bam > depth.tsv
    """
}
